import { SchemaError } from '../common/errors';
import type { Context } from '../engine/context';
import { Catalog } from '../records/catalog/catalog';
import { effectiveSchema } from '../records/catalog/conversion';
import { Table } from '../records/table';
import { revealFields } from '../schema/field-views';
import { installIndexHooks } from './migrate/index-hooks';

/**
 * Tables made from the stored schemas alone, for all entities or for those named. Their records are
 * plain objects with every stored field. Opening them stores no schema.
 */
export async function openStoredTables(
  context: Context,
  names?: readonly string[],
): Promise<Table[]> {
  const catalog = new Catalog(context);
  const stored = await catalog.names();
  const tables: Table[] = [];
  for (const name of names ?? stored) {
    const entry = stored.includes(name) ? await catalog.read(name) : undefined;
    if (!entry) {
      if (!names) continue;
      const known = stored.length > 0 ? `use one of ${stored.join(', ')}` : 'check the prefix';
      throw new SchemaError(`No entity ${name} is stored under this prefix; ${known}.`);
    }
    const { schema, version } = effectiveSchema(entry);
    const table = new Table(context, {
      ...schema,
      fields: revealFields(schema.fields),
      ...(version > 0 && { schemaVersion: version }),
    });
    installIndexHooks(table);
    // A table that a conversion has closed is still returned, so that a migration can finish it.
    await table.follow().catch((error: unknown) => {
      if (!(error instanceof SchemaError) || !table.layout) throw error;
    });
    tables.push(table);
  }
  return tables;
}
