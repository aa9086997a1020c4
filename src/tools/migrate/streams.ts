/** What becomes of an entity's event streams when a conversion gives it other hashtags or ids. */
import { SchemaError } from '../../common/errors';
import { commitPlan } from '../../engine/commit-plan';
import type { EntityKeys } from '../../engine/keys/entity-keys';
import { parseGroupName } from '../../engine/keys/event-keys';
import { StaleSchema } from '../../engine/stale';
import { ORIGIN } from '../../orm/events/entries';
import { makeGroup, readGroups } from '../../orm/events/group-script';
import { endOf } from '../../orm/events/marks';
import type { CatalogEntry } from '../../records/catalog/catalog';
import { changesKey } from '../../records/catalog/conversion';
import { formerKeys, isOfOtherKey } from '../../records/catalog/former-streams';
import type { Layout } from '../../records/layout';
import { partitionKeyOf } from '../../schema/partition-key';
import type { EntitySchema } from '../../schema/types';

const streamsOf = ({ partitions }: Layout) => partitions.all.map(({ keys }) => keys.events);

/**
 * Has each group start at the first event of the new streams, and gives the change to the stored
 * schema by which readers find the old ones. Writers must be paused.
 */
export async function retireStreams(
  source: Layout,
  target: Layout,
): Promise<Partial<CatalogEntry>> {
  const { connection } = source.context;
  const [old, next] = [streamsOf(source), streamsOf(target)];
  if (old.join() === next.join() && !changesKey(source.schema, target.schema)) return {};
  const lastId = async (key: string) => (await endOf(connection, key)).id;
  const ends = await Promise.all(old.map(lastId));
  const groups = (await Promise.all(old.map((key) => readGroups(connection, key)))).flat();
  for (const name of new Set(groups.map((group) => group.name))) {
    const tenant = target.tenantType && parseGroupName(name).tenant;
    const keys = tenant === undefined ? next : [target.partitions.ofTenant(tenant).keys.events];
    await Promise.all(keys.map(async (key) => makeGroup(connection, key, name, await lastId(key))));
  }
  if (!source.schema.events && ends.every((end) => end === ORIGIN)) return {};
  const former = {
    group: source.schema.group,
    partitionKey: partitionKeyOf(source.schema)?.name,
    ends,
  };
  return {
    formerStreams: [...(source.entry.formerStreams ?? []), former],
    // A consumer of release 0.1.0 would skip the old streams.
    ...(groups.some(({ behind }) => behind) && { hasGroups: true }),
  };
}

/** Refuses a new partition key while events name the tenants of another. */
export function assertEventsFit({ schema, formerStreams = [] }: CatalogEntry, next: EntitySchema) {
  const present = { partitionKey: partitionKeyOf(schema)?.name, ends: [] };
  const kept = formerStreams.filter(({ dropped }) => !dropped);
  if (schema.events !== undefined) kept.push(present);
  if (!kept.some((streams) => isOfOtherKey(streams, next))) return;
  throw new SchemaError(
    `The events of ${schema.name} name the tenants of its old partition key, and cannot be read under the new one; let their readers finish, and run store.migrate({ drop: true }) to give them up.`,
  );
}

/** Removes the streams that are no longer written, and gives the change to the stored schema. */
export async function dropFormerStreams(layout: Layout): Promise<Partial<CatalogEntry>> {
  const { context, schema, entry } = layout;
  const inUse = new Set(streamsOf(layout));
  const formerStreams = entry.formerStreams ?? [];
  const left = formerStreams
    .flatMap((former) => formerKeys(context.keyspace, schema.name, former))
    .filter(({ events }) => !inUse.has(events));
  const remove = async (keys: EntityKeys) => {
    // A later conversion may return to this hashtag, and raises its epoch first.
    const isCurrent = { read: { name: 'GET', key: keys.epoch }, min: 0, max: layout.epoch };
    await commitPlan(context, keys.hashtag, (plan) => {
      plan.expect(isCurrent, () => Promise.reject(new StaleSchema()));
      plan.markFreeing().run({ name: 'UNLINK', key: keys.events });
    });
  };
  await Promise.all(left.map(remove));
  return { formerStreams: formerStreams.map((former) => ({ ...former, dropped: true })) };
}
