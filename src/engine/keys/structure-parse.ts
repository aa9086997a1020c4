/** Reads the keys of structures back into their parts, for tools that have no definition of them. */
import { literalPattern } from '../../redis/scan';
import type { Keyspace } from './keyspace';
import { deadLettersKey, delayedKey, movesKey, receiveCountsKey, takenKey } from './structure-keys';

export interface ParsedStructureKey {
  readonly key: string;
  /** Such as `queue`. */
  readonly kind: string;
  /** What the keys of its hashtag start with. */
  readonly hashtag: string;
  /** The key of the id that it belongs to, which may be itself. Undefined for bookkeeping. */
  readonly idKey: string | undefined;
  /** It holds the last number that a lock or a sequence gave. */
  readonly isLastNumber: boolean;
}

const OWNER = String.raw`([a-z][A-Za-z]*)\.\p{L}[\p{L}\p{N}_.-]*`;
const STRUCTURE_KEY = new RegExp(
  String.raw`^(?:\{${OWNER}\}:|\{[^{}]+\}:@${OWNER}:)(?:(id:[^:]+)(:.+)?|meta:(.+))$`,
  'su',
);
/** Bookkeeping that belongs to a hashtag's writers, and not to the structure that names it. */
const WRITERS_META = /^(?:receipts|restoring):/;

/** The inverse of `StructureKeys`. Undefined for a key that is not a structure's under this prefix. */
export function parseStructureKey({ root }: Keyspace, key: string): ParsedStructureKey | undefined {
  const match = key.startsWith(root) ? STRUCTURE_KEY.exec(key.slice(root.length)) : null;
  if (!match) return undefined;
  const [, ownKind, groupedKind, id, below = '', meta = ''] = match as (string | undefined)[];
  if (WRITERS_META.test(meta)) return undefined;
  return {
    key,
    kind: (ownKind ?? groupedKind)!,
    hashtag: key.slice(0, key.indexOf('}:') + 2),
    idKey: id && key.slice(0, key.length - below.length),
    isLastNumber: meta === 'fence' || meta === 'last',
  };
}

const PATTERN_ENDS = { all: '*', meta: 'meta:*', moves: movesKey('id:*') };

export type StructureScan = keyof typeof PATTERN_ENDS;

/** A SCAN pattern for some keys of all structures. It matches others too. */
export function structurePattern({ root }: Keyspace, target: StructureScan): string {
  return `${literalPattern(root)}{*.*:${PATTERN_ENDS[target]}`;
}

/** The keys that a dump reads of a queue's id. The waiting messages and their moves come last. */
export function queueKeys(idKey: string): string[] {
  return [takenKey(idKey), deadLettersKey(idKey), receiveCountsKey(idKey), idKey, movesKey(idKey)];
}

/** The sorted set that names the key of a taken or delayed message or a dead letter, and its token. */
export function parseMessageKey({
  key,
  kind,
  idKey,
}: ParsedStructureKey): { set: string; token: string } | undefined {
  if (kind !== 'queue' || !idKey) return undefined;
  const set = [takenKey(idKey), deadLettersKey(idKey)].find((one) => key.startsWith(`${one}:`));
  return set === undefined ? undefined : { set, token: key.slice(set.length + 1) };
}

/** The key of the queue's id that a key belongs to, if it is a queue's. */
export function queueIdKey(parsed: ParsedStructureKey): string | undefined {
  const { key, kind, idKey } = parsed;
  if (kind !== 'queue' || !idKey) return undefined;
  const known = key === delayedKey(idKey) || queueKeys(idKey).includes(key);
  return known || parseMessageKey(parsed) ? idKey : undefined;
}

/** The key in which a restore builds a large collection, before it renames it. */
export function restoringKey(hashtag: string, token: string): string {
  return `${hashtag}meta:restoring:${token}`;
}
