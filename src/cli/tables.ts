import { SchemaError } from '../common/errors';
import type { Context } from '../engine/context';
import type { Table } from '../records/table';
import { openStoredTables } from '../tools/stored-tables';

/** The tables of the named entities, or of all. Finding none is an error: the prefix may be wrong. */
export async function storedTables(context: Context, names: readonly string[]): Promise<Table[]> {
  const tables = await openStoredTables(
    context,
    names.length > 0 ? [...new Set(names)] : undefined,
  );
  if (tables.length > 0) return tables;
  throw nothingStored(context);
}

export function nothingStored({ keyspace: { root } }: Context): SchemaError {
  const where = root ? `under the prefix ${root.slice(0, -1)}` : 'without a prefix';
  return new SchemaError(
    `No entity is stored ${where}; check --prefix, or look with keywright audit.`,
  );
}
