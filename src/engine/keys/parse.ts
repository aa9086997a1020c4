/** Reads keys back into their parts, and makes the SCAN patterns that find them. */
import { literalPattern } from '../../redis/scan';
import { EntityKeys, type KeyPlacement } from './entity-keys';
import { unescapeLevel } from './escape';
import type { Keyspace } from './keyspace';

/**
 * What a key of an entity is, by its form alone. `'meta'` is any bookkeeping with no kind of its
 * own.
 */
export type KeyKind =
  | 'record'
  | 'bucket'
  | 'claim'
  | 'claimBucket'
  | 'index'
  | 'note'
  | 'fence'
  | 'buildProgress'
  | 'sweepCursor'
  | 'meta'
  | 'unknown';

export interface ParsedKey {
  readonly kind: KeyKind;
  /** The id in the key of a record or a note. It is missing if its escapes are malformed. */
  readonly id?: string | undefined;
  /** The index of a claim, a claim bucket or an index page. The entity may have no such index. */
  readonly index?: string;
  /** The unique value of a claim, still escaped. */
  readonly value?: string;
  /** The id of an index page. A root has none. */
  readonly page?: string | undefined;
}

/** Of a scoped id's two levels, the tenant stays escaped. */
function parseId(levels: string): string | undefined {
  const start = levels.indexOf(':') + 1;
  try {
    return levels.slice(0, start) + unescapeLevel(levels.slice(start));
  } catch {
    return undefined;
  }
}

function parseMeta(name: string): ParsedKey {
  if (name.startsWith('note:')) return { kind: 'note', id: parseId(name.slice('note:'.length)) };
  if (name.startsWith('sweep:')) return { kind: 'sweepCursor' };
  return { kind: name === 'fence' ? 'fence' : name === 'build' ? 'buildProgress' : 'meta' };
}

/** The inverse of `EntityKeys`, for a key that starts with `base`. */
export function parseEntityKey(base: string, key: string): ParsedKey {
  const colon = key.indexOf(':', base.length);
  if (colon < 0) return { kind: 'unknown' };
  const level = key.slice(base.length, colon);
  const rest = key.slice(colon + 1);
  switch (level) {
    case 'id':
      return { kind: 'record', id: parseId(rest) };
    case 'bucket':
      return { kind: 'bucket' };
    case 'claims':
      return { kind: 'claimBucket', index: rest.split(':')[0] };
    case 'idx': {
      const [index, page] = rest.split(':');
      return { kind: 'index', index, page };
    }
    case 'meta':
      return parseMeta(rest);
    default:
      return { kind: 'claim', index: level, value: rest };
  }
}

const SCAN_PREFIXES = { all: '', record: 'id:', bucket: 'bucket:', index: 'idx:' };

/** The kinds of keys that a SCAN pattern can select. */
export type ScanTarget = keyof typeof SCAN_PREFIXES;

/** A SCAN pattern for an entity's keys in all its partitions. It may match other keys too. */
export function entityPattern(keyspace: Keyspace, placement: KeyPlacement, target: ScanTarget) {
  const start = new EntityKeys(keyspace, placement, 0).base + SCAN_PREFIXES[target];
  if (placement.partitions === 1) return `${literalPattern(start)}*`;
  // The partition's number, here 0, is the last character in the braces.
  const close = start.indexOf('}');
  return `${literalPattern(start.slice(0, close - 1))}*${literalPattern(start.slice(close))}*`;
}

/** The start of a key up to the end of its hashtag, as `Keyspace.hashtag` gives it; or `''`. */
export function leadingHashtag(key: string): string {
  const close = key.indexOf('}:');
  return close < 0 ? '' : key.slice(0, close + 2);
}

/** What a key's base can be: its hashtag or, in a group, the hashtag and the entity's name. */
export function possibleBases(key: string): string[] {
  const hashtag = leadingHashtag(key);
  return hashtag ? [hashtag, key.slice(0, key.indexOf(':', hashtag.length) + 1)] : [];
}

/** A SCAN pattern for the stored schemas under every prefix. */
export const SCHEMA_KEY_PATTERN = '*}:meta:schema';

/**
 * The store prefix in the key of a stored schema, which may be `''`. Undefined for any other key.
 */
export function prefixOfSchemaKey(key: string): string | undefined {
  const match = /^(?:(.+):)?\{[^{}]+\}:meta:schema$/s.exec(key);
  return match ? (match[1] ?? '') : undefined;
}

const SHARED_META =
  /\{_\}:meta:|\}:meta:(?:receipts:|imported:|(?:schema|sequence)$)|\}:(?:@[^:]+:)?(?:tenant:[^:]+:)?meta:(?:fence(?::holds)?|last)$/;

/** Whether a key is bookkeeping that can lie outside every entity's base, such as a structure's. */
export function isSharedMetaKey(key: string): boolean {
  return SHARED_META.test(key);
}

/** Whether a key has the form of an index page other than the root. */
export function isPageKey(key: string): boolean {
  return /:idx:[^:]+:[^:]+$/.test(key);
}
