import type { EntitySchema } from '../../schema/types';
import { escapeLevel } from './escape';
import type { Keyspace } from './keyspace';
import { spread } from './hash';

/** A place for one string: a key of its own, or a field of a shared hash. */
export interface Cell {
  readonly key: string;
  readonly field?: string;
}

/** Which partition an id, or the text of a unique value, belongs to. */
export function partitionOf(text: string, partitions: number): number {
  return partitions === 1 ? 0 : spread(text) % partitions;
}

/** The keys of one partition of an entity. */
export class EntityKeys {
  readonly slot: string;
  /** What each of them starts with. */
  readonly base: string;
  /** What the key of each record starts with, outside buckets. */
  readonly records: string;
  readonly epoch: string;
  readonly fence: string;

  constructor(
    keyspace: Keyspace,
    private readonly schema: EntitySchema,
    partition: number,
  ) {
    const hashtag = schema.group ?? schema.name;
    this.slot = keyspace.slot(schema.partitions > 1 ? `${hashtag}.${partition}` : hashtag);
    this.base = schema.group === undefined ? this.slot : `${this.slot}${schema.name}:`;
    this.records = `${this.base}id:`;
    this.epoch = this.meta('epoch');
    this.fence = this.meta('fence');
  }

  record(id: string): Cell {
    if (!this.schema.buckets) return { key: this.records + escapeLevel(id) };
    return { key: this.bucket(this.bucketOf(id)), field: id };
  }

  bucket(number: number): string {
    return `${this.base}bucket:${number}`;
  }

  /** Where the owner of a unique value is. `value` is one escaped level for each field. */
  claim(index: string, value: string): Cell {
    if (!this.schema.buckets) return { key: `${this.base}${index}:${value}` };
    return { key: this.claimBucket(index, this.bucketOf(value)), field: value };
  }

  claimBucket(index: string, number: number): string {
    return `${this.base}claims:${index}:${number}`;
  }

  /** The root directory of an ordered index. Its pages are one level below. */
  index(name: string): string {
    return `${this.base}idx:${name}`;
  }

  /** What outlives a record that expires. */
  note(id: string): string {
    return `${this.base}meta:note:${escapeLevel(id)}`;
  }

  meta(name: string): string {
    return `${this.base}meta:${name}`;
  }

  private bucketOf(text: string): number {
    const { partitions, buckets = 1 } = this.schema;
    return Math.floor(spread(text) / partitions) % buckets;
  }
}
