/**
 * Tells the lines that a restore of one tenant passes over. A line too damaged to show whose it is may
 * be that tenant's, so it is left for the restore to reject.
 */
import { isRecord } from '../../common/values';
import type { Keyspace } from '../../engine/keys/keyspace';
import { parseStructureKey } from '../../engine/keys/structure-parse';
import type { CompiledSchema } from '../../records/compiled-schema';
import { partitionKeyOf } from '../../schema/partition-key';
import { canHoldTenant } from '../tenant-records';

type Line = Record<string, unknown>;

/** Whether a line holds a record of a shared entity, or of another tenant. */
export function isOtherRecord(dumped: CompiledSchema, line: Line, tenant: string): boolean {
  if (line.of !== dumped.schema.name) return false;
  if (!canHoldTenant(dumped, tenant)) return true;
  const value = isRecord(line.record) && line.record[partitionKeyOf(dumped.schema)!.name];
  const text = typeof value === 'string' || typeof value === 'number' ? String(value) : '';
  return text !== tenant && canHoldTenant(dumped, text);
}

/** Whether a line holds a key of a structure outside every scope, or in another tenant's. */
export function isOtherKey(keyspace: Keyspace, { key }: Line, tenant: string): boolean {
  const parsed = typeof key === 'string' && parseStructureKey(keyspace, keyspace.root + key);
  return !!parsed && parsed.tenant !== tenant;
}
