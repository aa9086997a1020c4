import { SchemaError } from '../errors';
import type { Table } from '../table/table';
import type { MigrateOptions, MigrationReport } from './types';

export type { MigrateOptions, MigrationReport };

/** Builds indexes and converts records until what is stored matches some open tables. */
export function migrateTables(
  tables: readonly Table[],
  options: MigrateOptions = {},
): Promise<MigrationReport> {
  void [tables, options];
  return Promise.reject(new SchemaError('Migrations are not implemented yet.'));
}
