/** Puts a placeholder where a key names its tenant, so that all tenants' keys fit one pattern. */
import type { ParsedKey } from './parse';

const PLACEHOLDER = '<scope>';
const STRUCTURE_TENANT = /(?<=\}:(?:@[^:]+:)?tenant:)[^:]+(?=:(?:id|meta):)/;

/**
 * For the key of a record, an expiry note or a claim within a tenant. The first two end in the tenant
 * and the id, and a claim in its value, which starts with the tenant.
 */
export function maskEntityTenant(key: string, { value }: ParsedKey): string {
  if (value === undefined) return key.replace(/[^:]*(?=:[^:]*$)/, PLACEHOLDER);
  return key.slice(0, key.length - value.length) + value.replace(/^[^:]*/, PLACEHOLDER);
}

/** Any key that is not of a tenant's structure stays as it is. */
export function maskStructureTenant(key: string): string {
  return key.includes(':tenant:') ? key.replace(STRUCTURE_TENANT, PLACEHOLDER) : key;
}
