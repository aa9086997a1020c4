/** A tenant's part of an entity's event streams. */
import { scopedId } from '../../engine/keys/scoped-id';
import { tenantOfEntry } from '../../orm/events/entries';
import { streamsOf } from '../../orm/events/generations';
import { findGroups } from '../../orm/events/list-groups';
import { deleteGroup } from '../../orm/events/manage-groups';
import { readRange } from '../../orm/events/marks';
import type { Table } from '../../records/table';
import { partitionKeyOf } from '../../schema/partition-key';
import { removeValues } from './rewrite-stream';

/** Deletes a tenant's consumer groups, and gives their number. */
export async function purgeGroups(table: Table, tenant: string): Promise<number> {
  const found = await table.attempt((layout) => findGroups(layout, tenant));
  const names = new Set(found.flat().map(({ name }) => name));
  for (const name of names) await deleteGroup(table, tenant, name);
  return names.size;
}

/** Takes the records out of a tenant's events, and gives the number of those events. */
export async function purgeEventValues(
  { context, layout }: Table,
  tenant: string,
): Promise<number> {
  const { connection } = context;
  const own = new Set(streamsOf(layout, tenant));
  // An event from before the entity had a partition key may be in any stream, at its start.
  const mayHold = async (key: string) =>
    own.has(key) ||
    (await readRange(connection, key, '-')).some((first) => tenantOfEntry(first) === undefined);
  const streams = streamsOf(layout);
  const candidates = await Promise.all(streams.map(mayHold));
  const owner = {
    tenant,
    idPrefix: scopedId(tenant, ''),
    // A transform may have changed the field since such an event, as from 'ACME' to 'acme'.
    field: layout.entry.version ? undefined : partitionKeyOf(layout.schema)!.name,
  };
  let count = 0;
  for (const key of streams.filter((_, at) => candidates[at]))
    count += await removeValues(connection, key, owner);
  return count;
}
