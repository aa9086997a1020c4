import type { CurrentTenant } from '../../common/current-tenant';
import { ScopeError } from '../../common/errors';
import type { Layout } from '../../records/layout';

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
  'findAndCount',
  'aggregate',
  'iterate',
  'count',
  'explain',
  'events',
  'consume',
  'consumerGroups',
  'deleteConsumerGroup',
];

/** Asks the store's `currentScope`. */
export function askScope(current: CurrentTenant): CallScope {
  try {
    const tenant = current.get();
    return tenant === undefined ? NO_SCOPE : { kind: 'tenant', tenant };
  } catch (error) {
    return { kind: 'failed', error };
  }
}

/** Runs a call in its scope, so that its hooks and functions do not follow another tenant's. */
export function runInScope<R>(current: CurrentTenant, scope: CallScope, body: () => R): R {
  if (scope.kind === 'tenant') return current.workFor(scope.tenant, body);
  return scope.kind === 'across' ? current.workFor(undefined, body) : body();
}

/** Refuses an operation on an entity with a partition key, unless the scope allows it. */
export function assertInScope(scope: CallScope, layout: Layout, operation: string): void {
  if (scope.kind === 'tenant') return void layout.tenantValue(scope.tenant);
  if (scope.kind === 'failed') throw scope.error;
  if (scope.kind === 'across' && QUERIES.includes(operation)) return;
  const entity = layout.schema.name;
  if (scope.kind === 'across' && operation === 'include') {
    throw new ScopeError(
      `Through acrossScopes(), a shared parent cannot include its children in ${entity}; query those by their parent's id, or use store.scope(key).`,
      { entity },
    );
  }
  throw new ScopeError(
    scope.kind === 'across'
      ? `acrossScopes() only runs queries; for ${operation} on ${entity}, use store.scope(key).`
      : `${operation} on ${entity} needs a tenant, and there is no current scope; use store.scope(key), have the currentScope option give one, or query all tenants through store.acrossScopes().`,
    { entity },
  );
}
