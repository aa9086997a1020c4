/** Makes and deletes an entity's consumer groups. */
import { LimitError, SchemaError, ValidationError } from '../../common/errors';
import { checkArgument, TEXT } from '../../common/options';
import {
  deletedGroupKey,
  storedGroupName,
  TENANT_GROUP,
  type GroupName,
} from '../../engine/keys/event-keys';
import { isPaused, pausedError } from '../../records/catalog/conversion';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { keptEvents, trimAcknowledged } from '../../records/write/trim-events';
import { streamsOf } from './generations';
import { destroyGroup, makeGroup } from './group-script';
import { findGroups } from './list-groups';

/** How many names of deleted groups the stored schema keeps. */
const MAX_DELETED = 32;
/** How long Redis remembers that a tenant's group was deleted. */
const DELETED_MS = 86_400_000;
/** Every delivery, acknowledgement and trim goes through all the groups of its stream. */
const MAX_TENANT_GROUPS = 128;

/** Checks a user's name for a group. */
export function groupName(table: Table, tenant: string | undefined, name: string): GroupName {
  const entity = table.declared.name;
  checkArgument(entity, 'group', name, TEXT);
  if (table.layout.tenantType && name.startsWith(TENANT_GROUP)) {
    throw new ValidationError(
      `The name of a consumer group of ${entity} cannot start with ${TENANT_GROUP}; to reach a tenant's group, use store.scope(key).`,
      { entity },
    );
  }
  return { name, tenant };
}

/** Makes a group in one stream, to begin after an id, unless it exists. */
export async function createGroup(
  table: Table,
  key: string,
  group: GroupName,
  after: string,
): Promise<void> {
  const limit = group.tenant === undefined ? undefined : MAX_TENANT_GROUPS;
  if (await makeGroup(table.context.connection, key, storedGroupName(group), after, limit)) return;
  throw new LimitError(
    `The tenants of one partition of ${table.declared.name} have ${limit} consumer groups, which is the most; delete some, or serve all tenants by one group of store.acrossScopes().`,
  );
}

/** Deletes a group from every stream, and trims what it held. False if there is no such group. */
export async function deleteGroup(
  table: Table,
  tenant: string | undefined,
  name: string,
): Promise<boolean> {
  const { context, declared } = table;
  const group = groupName(table, tenant, name);
  const found = await table.attempt((layout) => findGroups(layout, tenant));
  if (!found.flat().some((one) => one.name === name && one.tenant === tenant)) return false;
  const layout = await table.attempt(async (layout) => {
    // A conversion copies the groups to its new streams.
    if (isPaused(layout.entry.conversion)) throw pausedError(declared.name);
    // This comes first, or a running consumer would take the group for lost and make it again.
    const next = await noteDeleted(table, layout, group);
    const destroy = (key: string) => destroyGroup(context.connection, key, storedGroupName(group));
    await Promise.all(streamsOf(next, tenant).map(destroy));
    await next.partitions.confirmEpoch();
    return next;
  });
  const keep = keptEvents(layout.schema.events);
  await Promise.all(streamsOf(layout, tenant).map((key) => trimAcknowledged(context, key, keep)));
  return true;
}

/** A tenant's deletion is noted in its partition: a change of the stored schema would stall every tenant. */
function tenantNote({ partitions }: Layout, group: GroupName) {
  const partition = partitions.ofTenant(group.tenant!);
  return { partition, key: deletedGroupKey(partition.keys.events, group) };
}

async function noteDeleted(table: Table, layout: Layout, group: GroupName): Promise<Layout> {
  if (group.tenant === undefined) {
    const deletedGroups = [...othersDeleted(layout, group), group.name].slice(-MAX_DELETED);
    return table.amend(layout, { deletedGroups });
  }
  const { partition, key } = tenantNote(layout, group);
  await partition.commit((plan) => {
    plan.overwrite({ key }, '1').run({ name: 'PEXPIRE', key, args: [String(DELETED_MS)] });
  });
  return layout;
}

async function isDeleted(layout: Layout, group: GroupName): Promise<boolean> {
  if (group.tenant === undefined) return layout.entry.deletedGroups?.includes(group.name) === true;
  return (await layout.context.connection.call('exists', [tenantNote(layout, group).key])) === 1;
}

/** Lets a new group have the name of a deleted one. */
export function reuseGroupName(table: Table, group: GroupName): Promise<void> {
  return table.attempt(async (layout) => {
    if (!(await isDeleted(layout, group))) return;
    if (group.tenant === undefined) {
      await table.amend(layout, { deletedGroups: othersDeleted(layout, group) });
    } else {
      const { partition, key } = tenantNote(layout, group);
      await partition.commit((plan) => void plan.overwrite({ key }, null));
    }
  });
}

export async function assertNotDeleted(layout: Layout, group: GroupName): Promise<void> {
  if (!(await isDeleted(layout, group))) return;
  throw new SchemaError(
    `The consumer group ${group.name} of ${layout.schema.name} was deleted; call consume() to make a new one.`,
  );
}

function othersDeleted({ entry }: Layout, group: GroupName): string[] {
  return (entry.deletedGroups ?? []).filter((name) => name !== group.name);
}
