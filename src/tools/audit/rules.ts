import { MAX_ELEMENTS, STRICT_VALUE_BYTES } from '../../common/policy';
import type { KeyFacts } from './key-inspector';
import { isCleanName, nameText } from './key-name';

const MAX_NAME_BYTES = 128;
const SHOWN_NAME_BYTES = 1024;
const EXAMPLES = 5;

const RULES = {
  'large-string': `Strings over ${STRICT_VALUE_BYTES / 1024} KB; split or compress them.`,
  'large-collection': `Collections of over ${MAX_ELEMENTS.toLocaleString('en')} elements; split them.`,
  'long-name': `Names over ${MAX_NAME_BYTES} bytes; shorten them.`,
  'unsafe-name': 'Names with spaces, line breaks, quotes or binary; escape them.',
  'no-prefix': "Names that no service name leads; start them with one and a ':'.",
  'empty-level': "Names with an empty level; join levels with one ':'.",
  'no-deadline': 'Keys with no deadline, in a cache or an entity with a ttl; give them one.',
  'partial-deadlines':
    'Patterns in which most keys expire and some never do; look at their writers.',
  'shard-skew': 'A primary holds far more than its share; spread the data over more hashtags.',
  'eviction-policy': 'The eviction policy puts data or writes at risk.',
  'blocking-command': 'Commands that stall or empty the server have been run; use SCAN and UNLINK.',
};

export type AuditRule = keyof typeof RULES;

/** One key, pattern or server that breaks a rule. */
export interface Breach {
  readonly rule: AuditRule;
  readonly subject: string;
  readonly detail?: string;
}

/** All the breaches of one rule. */
export interface Finding {
  readonly rule: AuditRule;
  readonly advice: string;
  count: number;
  /** A few of the breaches: the largest, if they have a size. */
  readonly examples: Breach[];
}

/** Counts breaches, and keeps a few of each rule. */
export class BreachCollector {
  private readonly byRule = new Map<AuditRule, Finding & { sizes: number[] }>();
  private unreported: Breach[] = [];

  add(breach: Breach, size = 0): void {
    const { rule } = breach;
    let finding = this.byRule.get(rule);
    if (!finding) {
      finding = { rule, advice: RULES[rule], count: 0, examples: [], sizes: [] };
      this.byRule.set(rule, finding);
    }
    finding.count++;
    this.unreported.push(breach);
    const { examples, sizes } = finding;
    const place = sizes.findLastIndex((other) => other >= size) + 1;
    examples.splice(place, 0, breach);
    sizes.splice(place, 0, size);
    examples.length = sizes.length = Math.min(sizes.length, EXAMPLES);
  }

  /** The breaches that were added since the last call. */
  takeNew(): Breach[] {
    return this.unreported.splice(0);
  }

  list(): Finding[] {
    return (Object.keys(RULES) as AuditRule[]).flatMap((rule) => {
      const found = this.byRule.get(rule);
      return found
        ? { rule, advice: found.advice, count: found.count, examples: found.examples }
        : [];
    });
  }
}

/** Checks one key against the rules for names, sizes and deadlines. */
export function checkKey(key: KeyFacts, lacksDeadline: boolean, collector: BreachCollector): void {
  const { name, type, length = 0 } = key;
  const breach = (rule: AuditRule, size?: number, unit?: string) => {
    const cut = name.length > SHOWN_NAME_BYTES;
    const subject = nameText(name.slice(0, SHOWN_NAME_BYTES)) + (cut ? '…' : '');
    collector.add({ rule, subject, detail: unit && `${size!.toLocaleString('en')} ${unit}` }, size);
  };
  if (type !== 'string' && length > MAX_ELEMENTS) breach('large-collection', length, 'elements');
  if (type === 'string' && length > STRICT_VALUE_BYTES && !key.hyperLogLog) {
    breach('large-string', length, 'bytes');
  }
  if (name.length > MAX_NAME_BYTES) breach('long-name', name.length, 'bytes');
  if (!isCleanName(name)) breach('unsafe-name');
  if (name.indexOf(':') < 1) breach('no-prefix');
  if (name.includes('::') || name.endsWith(':')) breach('empty-level');
  if (lacksDeadline) breach('no-deadline');
}
