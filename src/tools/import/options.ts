import { ValidationError } from '../../common/errors';
import { checkOptionNames } from '../../query/parse';
import type { OrphanReport } from '../check/orphans';
import { CHOICES } from './choices';

type Choice<Name extends keyof typeof CHOICES> = (typeof CHOICES)[Name][number];

/** What settles the values that could be read in more than one way. */
export interface Spelling {
  /** The unit of dates that are stored as numbers. */
  dates?: Choice<'dates'>;
  /** The zone of dates that name none: `Z`, or an offset such as `+08:00`. */
  utcOffset?: string;
  /** What joins the elements of arrays that are not stored as JSON. */
  separator?: string;
  /** How bytes are stored. Outside JSON the default is `raw`. */
  bytes?: Choice<'bytes'>;
  /** Texts that stand for no value, such as `''` or `'null'`. */
  absent?: readonly string[];
}

/** A record that was not stored. */
export interface Rejection {
  /** The source key. Where a record has a key for each field, `*` stands for the field. */
  readonly key: string;
  readonly id?: string;
  readonly reason: string;
}

export interface ImportOptions extends Spelling {
  /** The source keys, such as `user:{id}` or `user:userid:{id}:{field}`. */
  pattern: string;
  /** It may be left out if the pattern has `{field}`. */
  layout?: Choice<'layout'>;
  /** The fields of a shared hash; by default `{id}:{field}`. */
  fieldPattern?: string;
  /** From source fields to the entity's dotted properties. */
  rename?: Readonly<Record<string, string>>;
  /** Source fields to leave behind. `*` matches any text. */
  ignore?: readonly string[];
  /** Source keys that are no records. `*` matches any text. */
  exclude?: readonly string[];
  /** Which deadline a record takes when its keys disagree. */
  deadline?: Choice<'deadline'>;
  /** Reads and converts, and writes nothing. */
  dryRun?: boolean;
  /** First forgets what earlier runs imported, so that records deleted since then come back. */
  forget?: boolean;
  /** Told of every rejected record. The import waits for it. */
  onRejected?: (rejection: Rejection) => void | Promise<void>;
  /** Told how many source records have been dealt with. */
  onProgress?: (records: number) => void;
}

export interface ImportReport extends OrphanReport {
  imported: number;
  /** Imported by an earlier run, stored already with the same values, or expired meanwhile. */
  skipped: number;
  rejected: number;
  /** The first 1,000 rejected records; `onRejected` is told of all. */
  rejections: Rejection[];
}

type Check = readonly [expected: string, passes: (value: unknown) => boolean];

const isText = (value: unknown) => typeof value === 'string';
const TEXT: Check = ['text that is not empty', (value) => isText(value) && value !== ''];
const TEXTS: Check = ['an array of texts', (value) => Array.isArray(value) && value.every(isText)];
const FLAG: Check = ['true or false', (value) => typeof value === 'boolean'];
const CALLBACK: Check = ['a function', (value) => typeof value === 'function'];
const oneOf = (choices: readonly unknown[]): Check => [
  `one of ${choices.join(', ')}`,
  (value) => choices.includes(value),
];

const CHECKS: Record<keyof ImportOptions, Check> = {
  pattern: TEXT,
  layout: oneOf(CHOICES.layout),
  fieldPattern: TEXT,
  rename: [
    'an object of texts',
    (value) => typeof value === 'object' && value !== null && Object.values(value).every(isText),
  ],
  ignore: TEXTS,
  exclude: TEXTS,
  dates: oneOf(CHOICES.dates),
  utcOffset: [
    'Z or an offset such as +08:00',
    (value) => isText(value) && /^(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/.test(value),
  ],
  separator: TEXT,
  bytes: oneOf(CHOICES.bytes),
  absent: TEXTS,
  deadline: oneOf(CHOICES.deadline),
  dryRun: FLAG,
  forget: FLAG,
  onRejected: CALLBACK,
  onProgress: CALLBACK,
};

export type Settings = ImportOptions & Required<Pick<ImportOptions, 'layout'>>;

/** Checks a user's options, and fills in what their layout implies. */
export function resolveOptions(entity: string, options: ImportOptions): Settings {
  const given = checkOptionNames(entity, options, Object.keys(CHECKS));
  const refuse = (text: string) =>
    new ValidationError(`An import of ${entity} ${text}.`, { entity });
  for (const [name, [expected, passes]] of Object.entries(CHECKS)) {
    if (given[name] === undefined ? name === 'pattern' : !passes(given[name])) {
      throw refuse(`needs \`${name}\` to be ${expected}`);
    }
  }
  const layout = options.layout ?? (options.pattern.includes('{field}') && 'key-per-field');
  if (!layout) throw refuse(`needs a \`layout\`: ${CHOICES.layout.join(', ')}`);
  if (options.fieldPattern !== undefined && layout !== 'shared-hash') {
    throw refuse('takes `fieldPattern` only with the shared-hash layout');
  }
  if (layout !== 'redis-om') return { ...options, layout };
  const { dates = 'seconds', separator = '|' } = options;
  return { ...options, layout, dates, separator };
}
