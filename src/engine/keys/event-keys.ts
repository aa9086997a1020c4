/** The keys beside an event stream, and the names of tenants' consumer groups in it. */
import { createHash } from 'node:crypto';
import { ownId, scopedId, tenantOfId } from './scoped-id';

/** What the name of a tenant's group starts with in Redis. */
export const TENANT_GROUP = '@scope:';

/** A consumer group as users know it. One with no tenant reads every event. */
export interface GroupName {
  readonly name: string;
  readonly tenant: string | undefined;
}

/** A group's name in Redis. */
export function storedGroupName({ name, tenant }: GroupName): string {
  return tenant === undefined ? name : TENANT_GROUP + scopedId(tenant, name);
}

/** The inverse of `storedGroupName`, for an entity with a partition key. */
export function parseGroupName(stored: string): GroupName {
  if (!stored.startsWith(TENANT_GROUP)) return { name: stored, tenant: undefined };
  const scoped = stored.slice(TENANT_GROUP.length);
  return { name: ownId(scoped), tenant: tenantOfId(scoped) };
}

/** Stands for a text that holds a tenant's name, where that must not show. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** Exists for a while after a tenant's group was deleted, given the key of its stream. */
export function deletedGroupKey(stream: string, group: GroupName): string {
  return `${stream}:deleted:${digestOf(storedGroupName(group))}`;
}

/** The copy that a purge makes of a stream, and the key that says whose values the copy leaves out. */
export function streamCopyKeys(stream: string): [copy: string, omitted: string] {
  return [`${stream}:copy`, `${stream}:copy:omits`];
}
