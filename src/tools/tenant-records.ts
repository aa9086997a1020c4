/** Finds one tenant's records, for the tools that take a scope. */
import { readIds } from '../records/ids/id-walk';
import type { CompiledSchema } from '../records/compiled-schema';
import { compositeText } from '../records/composite-key';
import type { Layout } from '../records/layout';
import { RecordSet } from '../records/record-set';

/** Whether an entity can have records of a tenant. A shared one cannot, nor an integer key of `acme`. */
export function canHoldTenant(compiled: CompiledSchema, tenant: string): boolean {
  // 0 is a value of every key field, so only the tenant is judged.
  const id = compositeText(compiled.keyPositions.map(() => 0));
  return compiled.tenantType !== undefined && compiled.isId(compiled.idIn(tenant, id));
}

/** The ids of one tenant's records, a step at a time. */
export async function* readTenantIds(layout: Layout, tenant: string): AsyncGenerator<string[]> {
  if (!canHoldTenant(layout, tenant)) return;
  const set = new RecordSet(layout, tenant);
  for await (const ids of readIds(layout, set.partitions[0], set.prefix)) {
    const own = ids.filter((id) => set.has(id));
    if (own.length > 0) yield own;
    if (own.length < ids.length) return;
  }
}
