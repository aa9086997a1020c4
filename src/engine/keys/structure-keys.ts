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

/** The sorted set of a queue's taken messages, given the key of its id. */
export function takenKey(idKey: string): string {
  return `${idKey}:taken`;
}

/** The list that holds one taken message of a queue, given the key of its id. */
export function deliveryKey(idKey: string, token: string): string {
  return `${takenKey(idKey)}:${token}`;
}
