import { ScopeError } from '../../common/errors';
import { tenantText, type ScopeKey } from '../../common/scope-key';
import type { Policy } from '../../common/policy';
import type { Layout } from '../../records/layout';

/** Gives the tenant of the work in progress, or nothing if it has none. */
export type CurrentScope = () => ScopeKey | null | undefined;

/** Whose records a call may reach, where an entity has a partition key. */
export type CallScope =
  | { readonly kind: 'tenant'; readonly tenant: string }
  | { readonly kind: 'none' | 'across' }
  /** `currentScope` failed. Only a call that needs a tenant fails with it. */
  | { readonly kind: 'failed'; readonly error: unknown };

export const NO_SCOPE: CallScope = { kind: 'none' };
export const ACROSS_SCOPES: CallScope = { kind: 'across' };

const QUERIES = [
  'find',
  'findOne',
  'findPage',
  'iterate',
  'count',
  'explain',
  'events',
  'consume',
  'consumerGroups',
  'deleteConsumerGroup',
];

/** Asks the store's `currentScope`. */
export function askScope(currentScope: CurrentScope | undefined, policy: Policy): CallScope {
  try {
    const key = currentScope?.() ?? undefined;
    return key === undefined ? NO_SCOPE : { kind: 'tenant', tenant: tenantText(key, policy) };
  } catch (error) {
    return { kind: 'failed', error };
  }
}

/** Refuses an operation on an entity with a partition key, unless the scope allows it. */
export function assertInScope(scope: CallScope, layout: Layout, operation: string): void {
  if (scope.kind === 'tenant') return void layout.tenantValue(scope.tenant);
  if (scope.kind === 'failed') throw scope.error;
  if (scope.kind === 'across' && QUERIES.includes(operation)) return;
  const entity = layout.schema.name;
  throw new ScopeError(
    scope.kind === 'across'
      ? `acrossScopes() only runs queries; for ${operation} on ${entity}, use store.scope(key).`
      : `${operation} on ${entity} needs a tenant, and there is no current scope; use store.scope(key), have the currentScope option give one, or query all tenants through store.acrossScopes().`,
    { entity },
  );
}
