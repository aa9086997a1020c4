import { EntityKeys } from '../../engine/keys/entity-keys';
import type { Keyspace } from '../../engine/keys/keyspace';
import { partitionKeyOf } from '../../schema/partition-key';
import type { EntitySchema } from '../../schema/types';

/** The event streams that an entity had before a conversion gave it other hashtags or another key. */
export interface FormerStreams {
  readonly group?: string | undefined;
  /** The stored name of the partition key, whose values are in the ids of these events. */
  readonly partitionKey?: string | undefined;
  /** The id of each partition's last event. */
  readonly ends: readonly string[];
  /** A migration with `drop` has removed those that the entity no longer writes to. */
  readonly dropped?: true;
}

/** Whether some events name tenants of another partition key, who could pass for this one's. */
export function isOfOtherKey({ partitionKey }: FormerStreams, schema: EntitySchema): boolean {
  const key = partitionKeyOf(schema)?.name;
  return key !== undefined && partitionKey !== undefined && partitionKey !== key;
}

/** The keys of each partition that the entity had. */
export function formerKeys(keyspace: Keyspace, name: string, { group, ends }: FormerStreams) {
  const placement = { name, group, partitions: ends.length };
  return ends.map((_, partition) => new EntityKeys(keyspace, placement, partition));
}
