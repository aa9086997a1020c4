import type { EntitySchema } from '../../schema/types';
import { escapeLevel } from './escape';
import type { Keyspace } from './keyspace';

/** What decides where an entity's keys are. */
export type KeyPlacement = Pick<EntitySchema, 'name' | 'group' | 'partitions'>;

/** The key of a page of an index, given that of the index's root. */
export function pageKey(root: string, page: string): string {
  return `${root}:${page}`;
}

/** The keys of one partition of an entity. */
export class EntityKeys {
  readonly hashtag: string;
  /** What each of them starts with. */
  readonly base: string;
  /** What the key of each record starts with, outside buckets. */
  readonly records: string;
  readonly epoch: string;
  readonly fence: string;
  readonly events: string;
  /** How far the build of an index has come. */
  readonly buildProgress: string;

  constructor(keyspace: Keyspace, { name, group, partitions }: KeyPlacement, partition: number) {
    const owner = group ?? name;
    this.hashtag = keyspace.hashtag(partitions > 1 ? `${owner}.${partition}` : owner);
    this.base = group === undefined ? this.hashtag : `${this.hashtag}${name}:`;
    this.records = `${this.base}id:`;
    this.epoch = `${this.base}meta:epoch`;
    this.fence = `${this.base}meta:fence`;
    this.events = `${this.base}meta:events`;
    this.buildProgress = `${this.base}meta:build`;
  }

  record(id: string): string {
    return this.records + escapeLevel(id);
  }

  bucket(number: number): string {
    return `${this.base}bucket:${number}`;
  }

  /** The owner of a unique value. `value` is one escaped level for each field. */
  claim(index: string, value: string): string {
    return `${this.base}${index}:${value}`;
  }

  claimBucket(index: string, number: number): string {
    return `${this.base}claims:${index}:${number}`;
  }

  /** The root directory of an index's B+ tree. */
  index(name: string): string {
    return `${this.base}idx:${name}`;
  }

  /** The expiry note of a record. */
  note(id: string): string {
    return `${this.base}meta:note:${escapeLevel(id)}`;
  }
}
