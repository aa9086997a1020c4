/**
 * A record of an entity with a partition key is known by its tenant and its own id together. Below
 * the repository that is one text: the tenant as a level of a key, a colon, and the id. The unique
 * values within a tenant start in the same way.
 */
import { escapeLevel, unescapeLevel } from './escape';
import { hashText } from './hash';

/** An id or a unique value, within a tenant. */
export function scopedId(tenant: string, text: string): string {
  return `${escapeLevel(tenant)}:${text}`;
}

/** The tenant of a scoped id or unique value, still escaped. */
export function tenantLevel(id: string): string {
  const colon = id.indexOf(':');
  return colon < 0 ? id : id.slice(0, colon);
}

export function tenantOfId(id: string): string {
  return unescapeLevel(tenantLevel(id));
}

/** A scoped id without its tenant. */
export function ownId(id: string): string {
  return id.slice(id.indexOf(':') + 1);
}

/** The partition of a tenant. It is the same for every entity and structure with as many. */
export function partitionOfTenant(tenant: string, partitions: number): number {
  return hashText(escapeLevel(tenant)) % partitions;
}
