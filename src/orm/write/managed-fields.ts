import type { Layout } from '../../records/layout';
import type { Row, Stored } from '../../schema/codec/types';

/** A row with the fields that the mapper sets on each write: the version and the dates. */
export function withManagedFields(layout: Layout, before: Stored | null, decided: Row): Row {
  const { version, createdAt, updatedAt, deletedAt } = layout.at;
  if (decided === before?.row || (version < 0 && createdAt < 0 && updatedAt < 0 && deletedAt < 0))
    return decided;
  const row: Row = decided.slice();
  if (decided.unknown !== undefined) row.unknown = decided.unknown;
  const now = Date.now();
  if (version >= 0) row[version] = ((before?.row[version] as number | undefined) ?? 0) + 1;
  if (createdAt >= 0) row[createdAt] = before?.row[createdAt] ?? row[createdAt] ?? now;
  if (updatedAt >= 0) row[updatedAt] = now;
  if (deletedAt >= 0 && !layout.schema.fields[deletedAt].optional) row[deletedAt] ??= null;
  return row;
}
