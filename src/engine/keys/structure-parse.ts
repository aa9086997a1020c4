/** Reads the keys of structures back into their parts, for tools that have no definition of them. */
import { literalPattern } from '../../redis/scan';
import type { Keyspace } from './keyspace';
import { deadLettersKey, delayedKey, receiveCountsKey, takenKey } from './structure-keys';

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

/** A SCAN pattern for the keys of all structures, or for their bookkeeping. It matches others too. */
export function structurePattern({ root }: Keyspace, target: 'all' | 'meta'): string {
  return `${literalPattern(root)}{*.*:${target === 'meta' ? 'meta:*' : '*'}`;
}

/** The keys among which the messages of a queue's id move. Its waiting messages come last. */
export function queueKeys(idKey: string): string[] {
  return [
    deadLettersKey(idKey),
    delayedKey(idKey),
    takenKey(idKey),
    receiveCountsKey(idKey),
    idKey,
  ];
}

/** Whether a key is one of `queueKeys`, or holds a message that one of those names. */
export function isQueueKey(idKey: string, key: string): boolean {
  return queueKeys(idKey).some(
    (one) => key === one || (one !== idKey && key.startsWith(`${one}:`)),
  );
}

/** The key in which a restore builds a large collection, before it renames it. */
export function restoringKey(hashtag: string, token: string): string {
  return `${hashtag}meta:restoring:${token}`;
}
