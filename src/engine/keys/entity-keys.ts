import { partitionKeyOf } from '../../schema/partition-key';
import type { EntitySchema } from '../../schema/types';
import { escapeLevel } from './escape';
import type { Keyspace } from './keyspace';
import { ownId, tenantLevel } from './scoped-id';

/** What decides where an entity's keys are. */
export type KeyPlacement = Pick<EntitySchema, 'name' | 'group' | 'partitions'> &
  Partial<Pick<EntitySchema, 'fields'>>;

/** The key of a page of an index, given that of the index's root. */
export function pageKey(root: string, page: string): string {
  return `${root}:${page}`;
}

/** Where a conversion stages its copy: on the target's hashtags, so that RENAME can install it. */
export function stagingOf<T extends KeyPlacement>(target: T): T {
  const { group, name } = target;
  return {
    ...target,
    group: group ?? name,
    name: group === undefined ? 'meta:next' : `${name}:meta:next`,
  };
}

/** A scoped id as two levels of a key. */
function scopedLevels(id: string): string {
  return `${tenantLevel(id)}:${escapeLevel(ownId(id))}`;
}

/** What comes between the prefix of records and a tenant's own ids. With no tenant, nothing. */
export function tenantLead(tenant: string | undefined): string {
  return tenant === undefined ? '' : `${escapeLevel(tenant)}:`;
}

/** The keys of one partition of an entity. */
export class EntityKeys {
  readonly hashtag: string;
  /** The prefix of all these keys. */
  readonly base: string;
  /** The prefix of the records that have keys of their own. */
  readonly records: string;
  /** The prefix of the bookkeeping keys, and of a staged copy. */
  readonly meta: string;
  readonly epoch: string;
  /** On a Cluster, a copy of the stored schema, whose own shard may lose it alone. */
  readonly schemaCopy: string;
  readonly fence: string;
  readonly events: string;
  /** The checkpoint of an index build. */
  readonly buildProgress: string;
  /** How far the stores have got with the records that are due, and with the search for evicted ones. */
  readonly dueCursor: string;
  readonly evictionCursor: string;
  /** The prefix of the hashes in which a conversion pairs old ids with new ones. */
  readonly idMap: string;
  /** What follows `records` in the key of a record. */
  readonly idLevels: (id: string) => string;

  constructor(keyspace: Keyspace, placement: KeyPlacement, partition: number) {
    const { name, group, partitions } = placement;
    this.idLevels = partitionKeyOf(placement) ? scopedLevels : escapeLevel;
    const owner = group ?? name;
    this.hashtag = keyspace.hashtag(partitions > 1 ? `${owner}.${partition}` : owner);
    this.base = group === undefined ? this.hashtag : `${this.hashtag}${name}:`;
    this.records = `${this.base}id:`;
    this.meta = `${this.base}meta:`;
    this.epoch = `${this.meta}epoch`;
    this.schemaCopy = `${this.meta}copy`;
    this.fence = `${this.meta}fence`;
    this.events = `${this.meta}events`;
    this.buildProgress = `${this.meta}build`;
    this.dueCursor = `${this.meta}sweep:due`;
    this.evictionCursor = `${this.meta}sweep:evicted`;
    this.idMap = `${this.meta}ids:`;
  }

  record(id: string): string {
    return this.records + this.idLevels(id);
  }

  bucket(number: number): string {
    return `${this.base}bucket:${number}`;
  }

  idMapBucket(side: 'old' | 'new', number: number): string {
    return `${this.idMap}${side}:${number}`;
  }

  /** The claim on a unique value. `value` is one escaped level for each field. */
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
    return `${this.meta}note:${this.idLevels(id)}`;
  }

  /** The key here that corresponds to `key` among other keys, such as those of a staged copy. */
  rebase(key: string, from: EntityKeys): string {
    return this.base + key.slice(from.base.length);
  }
}
