/** Lists and deletes an entity's consumer groups. */
import { SchemaError } from '../../common/errors';
import { checkArgument, TEXT } from '../../common/options';
import { isPaused, pausedError } from '../../records/catalog/conversion';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { keptEvents, trimAcknowledged } from '../../records/write/trim-events';
import { generationsOf } from './generations';
import { destroyGroup, readGroups } from './group-script';
import type { ConsumerGroup } from './types';

/** How many names of deleted groups the stored schema keeps. */
const MAX_DELETED = 32;

function streamsOf(layout: Layout): string[] {
  return [...new Set(generationsOf(layout).flatMap((all) => all.map(({ key }) => key)))];
}

export function listGroups(table: Table): Promise<ConsumerGroup[]> {
  return table.attempt(async (layout) => {
    const { connection } = table.context;
    const found = await Promise.all(streamsOf(layout).map((key) => readGroups(connection, key)));
    await layout.partitions.confirmEpoch();
    const totals = new Map<string, number>();
    for (const { name, behind } of found.flat()) totals.set(name, (totals.get(name) ?? 0) + behind);
    return [...totals.keys()].sort().map((name) => ({ name, unacknowledged: totals.get(name)! }));
  });
}

/** Deletes a group from every stream, and trims what it held. False if there is no such group. */
export async function deleteGroup(table: Table, group: string): Promise<boolean> {
  const { context, declared } = table;
  checkArgument(declared.name, 'group', group, TEXT);
  if (!(await listGroups(table)).some(({ name }) => name === group)) return false;
  const layout = await table.attempt(async (layout) => {
    // A conversion copies the groups to its new streams.
    if (isPaused(layout.entry.conversion)) throw pausedError(declared.name);
    // The name is stored first, or a running consumer would take the group for lost and make it again.
    const deletedGroups = [...othersDeleted(layout, group), group].slice(-MAX_DELETED);
    const next = await table.amend(layout, { deletedGroups });
    await Promise.all(streamsOf(next).map((key) => destroyGroup(context.connection, key, group)));
    await next.partitions.confirmEpoch();
    return next;
  });
  const keep = keptEvents(layout.schema.events);
  await Promise.all(streamsOf(layout).map((key) => trimAcknowledged(context, key, keep)));
  return true;
}

/** Lets a new group have the name of a deleted one. */
export function reuseGroupName(table: Table, group: string): Promise<void> {
  return table.attempt(async (layout) => {
    if (!layout.entry.deletedGroups?.includes(group)) return;
    await table.amend(layout, { deletedGroups: othersDeleted(layout, group) });
  });
}

export function assertNotDeleted({ entry, schema }: Layout, group: string): void {
  if (!entry.deletedGroups?.includes(group)) return;
  throw new SchemaError(
    `The consumer group ${group} of ${schema.name} was deleted; call consume() to make a new one.`,
  );
}

function othersDeleted({ entry }: Layout, group: string): string[] {
  return (entry.deletedGroups ?? []).filter((name) => name !== group);
}
