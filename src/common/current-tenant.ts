import { AsyncLocalStorage } from 'node:async_hooks';
import { ScopeError } from './errors';
import type { Policy } from './policy';
import { tenantText, type ScopeKey } from './scope-key';

/** Gives the tenant of the work in progress, or nothing if it has none. */
export type CurrentScope = () => ScopeKey | null | undefined;

/** For each store, the current tenant from before a call that works for another. */
const excluded = new AsyncLocalStorage<ReadonlyMap<CurrentTenant, string | undefined>>();

/**
 * Asks a store's `currentScope`. A transaction, hook or loader of one tenant may call services that
 * follow the current scope. If that is another tenant's, their data would mix, so it refuses.
 */
export class CurrentTenant {
  constructor(
    private readonly currentScope: CurrentScope | undefined,
    private readonly policy: Policy,
  ) {}

  /** The tenant, if there is one. It throws what `currentScope` throws. */
  get(): string | undefined {
    const key = this.currentScope?.() ?? undefined;
    if (key === undefined) return undefined;
    const tenant = tenantText(key, this.policy);
    if (excluded.getStore()?.get(this) !== tenant) return tenant;
    throw new ScopeError(
      "A call that follows currentScope was made in a transaction, hook or function that works on another tenant's data; make that tenant the current one around the outer call, or name this call's tenant with store.scope(key).",
    );
  }

  /** Runs work on one tenant's data, or with no `tenant` on everyone's. */
  workFor<R>(tenant: string | undefined, body: () => R): R {
    if (!this.currentScope) return body();
    const current = this.peek();
    const other = current === tenant ? undefined : current;
    const outer = excluded.getStore();
    // On Node 20 an enabled storage slows every promise, so only a mismatch enables it.
    if (outer?.get(this) === other) return body();
    return excluded.run(new Map(outer).set(this, other), body);
  }

  /** A `currentScope` that fails gives no tenant to exclude, and fails the calls that follow it. */
  private peek(): string | undefined {
    try {
      const key = this.currentScope!() ?? undefined;
      return key === undefined ? undefined : String(key);
    } catch {
      return undefined;
    }
  }
}
