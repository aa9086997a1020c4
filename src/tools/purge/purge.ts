/** Removes all of one tenant's data. Each step is bounded, and a run that was stopped can be repeated. */
import { ScopeError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { ambientBuffer } from '../../engine/transaction/ambient';
import type { RelatedTables } from '../../orm/relations/related-tables';
import { Catalog } from '../../records/catalog/catalog';
import { isPaused, pausedError } from '../../records/catalog/conversion';
import type { Table } from '../../records/table';
import { partitionKeyOf } from '../../schema/partition-key';
import { canHoldTenant } from '../tenant-records';
import { ImportLog } from '../import/import-log';
import { purgeEventValues, purgeGroups } from './events';
import { purgeReceipts } from './receipts';
import { purgeRecords } from './records';
import { purgeStructures } from './structures';

/** What one run of `purge` removed. */
export interface PurgeReport {
  /** How many records it deleted, for each entity whose partition key the tenant fits. */
  readonly records: Readonly<Record<string, number>>;
  /** How many keys of structures it removed. */
  readonly structureKeys: number;
  readonly consumerGroups: number;
  /** How many events it took a record's values out of. */
  readonly events: number;
}

/** The stored entities that can have records of a tenant, with or without a class in this process. */
async function tablesOf(
  context: Context,
  related: RelatedTables,
  tenant: string,
): Promise<Table[]> {
  const catalog = new Catalog(context);
  const tables: Table[] = [];
  for (const name of await catalog.names()) {
    const entry = await catalog.read(name);
    if (
      !entry ||
      (!partitionKeyOf(entry.schema) && !partitionKeyOf(entry.conversion?.target ?? entry.schema))
    )
      continue;
    // The copy that a conversion stages would bring the records back.
    if (isPaused(entry.conversion)) throw pausedError(name);
    const table = await related.named(name);
    if (!table) continue;
    await table.catchUp();
    const { layout } = table;
    if (canHoldTenant(layout, tenant)) tables.push(table);
  }
  return tables;
}

export async function purgeTenant(
  context: Context,
  related: RelatedTables,
  tenant: string,
): Promise<PurgeReport> {
  if (ambientBuffer(context)) {
    throw new ScopeError(
      'purge() takes many steps, so it cannot be part of a transaction; call it before or after, or in store.outsideTransaction().',
    );
  }
  const records: Record<string, number> = {};
  let [consumerGroups, events] = [0, 0];
  for (const table of await tablesOf(context, related, tenant)) {
    const { name } = table.declared;
    consumerGroups += await purgeGroups(table, tenant);
    records[name] = await purgeRecords(table, tenant);
    events += await purgeEventValues(table, tenant);
    await new ImportLog(context, name).clearTenant(tenant);
  }
  await purgeReceipts(context, tenant);
  return { records, structureKeys: await purgeStructures(context, tenant), consumerGroups, events };
}
