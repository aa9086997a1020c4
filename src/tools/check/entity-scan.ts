import type { Context } from '../../engine/context';
import { literalPattern, scanKeys } from '../../redis/scan';
import type { Layout } from '../../records/layout';
import type { Shard } from '../../records/partition';

/** A key of an entity, and what follows its partition's base. */
export interface EntityKey {
  readonly key: string;
  readonly shard: Shard;
  readonly rest: string;
}

function basePattern({ keyspace }: Context, { schema, shards }: Layout): string {
  const { base } = shards[0].keys;
  if (schema.partitions === 1) return literalPattern(base);
  const close = base.indexOf('}', keyspace.root.length);
  return `${literalPattern(base.slice(0, close - 1))}*${literalPattern(base.slice(close))}`;
}

/** An entity's keys that go on with `start` after their base, a step at a time. One may come twice. */
export async function* scanEntity(layout: Layout, start = ''): AsyncGenerator<EntityKey[]> {
  const { context, shards } = layout;
  const bySlot = new Map(shards.map((shard) => [shard.slot, shard]));
  const pattern = `${basePattern(context, layout)}${literalPattern(start)}*`;
  for await (const keys of scanKeys(context.link, pattern)) {
    const found: EntityKey[] = [];
    for (const key of keys) {
      const shard = bySlot.get(key.slice(0, key.indexOf('}') + 2));
      if (shard && key.startsWith(shard.keys.base + start)) {
        found.push({ key, shard, rest: key.slice(shard.keys.base.length) });
      }
    }
    if (found.length > 0) yield found;
  }
}
