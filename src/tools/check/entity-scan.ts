import type { Context } from '../../engine/context';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { literalPattern, scanKeys } from '../../redis/scan';

/** A key of an entity, and what follows its partition's base. */
export interface EntityKey {
  readonly key: string;
  readonly partition: Partition;
  readonly rest: string;
}

function basePattern({ keyspace }: Context, { schema, partitions }: Layout): string {
  const { base } = partitions.all[0].keys;
  if (schema.partitions === 1) return literalPattern(base);
  const close = base.indexOf('}', keyspace.root.length);
  return `${literalPattern(base.slice(0, close - 1))}*${literalPattern(base.slice(close))}`;
}

/** An entity's keys that go on with `start` after their base, a step at a time. One may come twice. */
export async function* scanEntity(layout: Layout, start = ''): AsyncGenerator<EntityKey[]> {
  const { context, partitions } = layout;
  const byHashtag = new Map(partitions.all.map((partition) => [partition.hashtag, partition]));
  const pattern = `${basePattern(context, layout)}${literalPattern(start)}*`;
  for await (const keys of scanKeys(context.connection, pattern)) {
    const found: EntityKey[] = [];
    for (const key of keys) {
      const partition = byHashtag.get(key.slice(0, key.indexOf('}') + 2));
      if (partition && key.startsWith(partition.keys.base + start)) {
        found.push({ key, partition, rest: key.slice(partition.keys.base.length) });
      }
    }
    if (found.length > 0) yield found;
  }
}
