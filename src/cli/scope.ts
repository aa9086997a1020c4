import { tenantText } from '../common/scope-key';
import type { Context } from '../engine/context';
import type { Layout } from '../records/layout';
import { ScopeError } from '../common/errors';

export interface ScopeFlags {
  scope?: string;
}

/** The tenant that `--scope` names. */
export function tenantOf({ policy }: Context, { scope }: ScopeFlags): string | undefined {
  return scope === undefined ? undefined : tenantText(scope, policy);
}

/** The tenant in which to read an entity. A shared one needs none. `fix` is the advice if it is missing. */
export function requiredTenant(layout: Layout, flags: ScopeFlags, fix: string): string | undefined {
  const tenant = tenantOf(layout.context, flags);
  if (!layout.tenantType) return undefined;
  if (tenant === undefined)
    throw new ScopeError(`${layout.schema.name} has a partition key; ${fix}.`);
  layout.tenantValue(tenant);
  return tenant;
}

/** A record's id in a sentence, with its tenant if it has one. */
export function describeId(id: unknown, scope?: string | number): string {
  const text = typeof id === 'string' ? id : JSON.stringify(id);
  return scope === undefined ? text : `${text} (scope ${scope})`;
}
