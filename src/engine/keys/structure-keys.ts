import { escapeLevel } from './escape';
import type { Keyspace } from './keyspace';

/** The keys of one named structure. */
export class StructureKeys {
  readonly hashtag: string;
  /** The last fencing number that a lock has given. */
  readonly fence: string;
  /** The last number that a sequence has reserved. */
  readonly lastNumber: string;
  private readonly base: string;

  constructor(keyspace: Keyspace, kind: string, name: string, group: string | undefined) {
    const owner = `${kind}.${name}`;
    this.hashtag = keyspace.hashtag(group ?? owner);
    // The @ keeps a structure apart from the entities of its group, whose names cannot hold one.
    this.base = group === undefined ? this.hashtag : `${this.hashtag}@${owner}:`;
    this.fence = `${this.base}meta:fence`;
    this.lastNumber = `${this.base}meta:last`;
  }

  id(id: string): string {
    return `${this.base}id:${escapeLevel(id)}`;
  }
}

/** One period of a leaderboard, given the key of its id. */
export function periodKey(idKey: string, period: string): string {
  return `${idKey}:${period}`;
}

/** The sorted set of a queue's taken and delayed messages, given the key of its id. */
export function takenKey(idKey: string): string {
  return `${idKey}:taken`;
}

/** The list that holds one taken or delayed message of a queue, given the key of its id. */
export function deliveryKey(idKey: string, token: string): string {
  return `${takenKey(idKey)}:${token}`;
}

/** The sorted set that tells a queue's delayed messages from the taken ones. */
export function delayedKey(idKey: string): string {
  return `${idKey}:delayed`;
}

/** The list of receive counts for the messages that have returned to the front of a queue. */
export function receiveCountsKey(idKey: string): string {
  return `${idKey}:counts`;
}

/** The hash that counts a queue's takes and returns, given the key of its id. */
export function movesKey(idKey: string): string {
  return `${idKey}:moves`;
}

/** The sorted set of a queue's dead letters, given the key of its id. */
export function deadLettersKey(idKey: string): string {
  return `${idKey}:dead`;
}

/** The list that holds one dead letter of a queue, given the key of its id. */
export function deadLetterKey(idKey: string, token: string): string {
  return `${deadLettersKey(idKey)}:${token}`;
}
