/** Structures that are named once and serve whichever tenant is the current one. */
import { types } from 'node:util';
import type { NoTenant } from './definition';

type Scope = string | NoTenant;
type Methods = Record<string, (...args: unknown[]) => unknown>;

/** The methods that give another object, which must follow the scope too. */
const DERIVING = ['at', 'joinTransaction'];

const resolvers = new WeakMap<object, (scope: Scope) => object>();

function* methodNames(instance: object): Generator<string> {
  let prototype = Object.getPrototypeOf(instance) as object;
  for (; prototype !== Object.prototype; prototype = Object.getPrototypeOf(prototype) as object) {
    yield* Object.getOwnPropertyNames(prototype).filter((name) => name !== 'constructor');
  }
}

/**
 * An object that passes each call to the current tenant's structure. It asks once, as the call is
 * made, so a call or an iterator stays with its tenant whatever happens to the scope later.
 */
export function followScope<T extends object>(
  current: () => Scope,
  resolve: (scope: Scope) => T,
): T {
  const sample = resolve({ error: undefined });
  const follower = Object.create(Object.getPrototypeOf(sample) as object) as Methods;
  for (const name of methodNames(sample)) {
    const call = (scope: Scope, args: unknown[]) => (resolve(scope) as Methods)[name](...args);
    const derive = (...args: unknown[]) => {
      const kept = args.map((arg) => (types.isDate(arg) ? new Date(arg) : arg));
      return followScope(current, (scope) => call(scope, kept) as object);
    };
    follower[name] = DERIVING.includes(name) ? derive : (...args) => call(current(), args);
  }
  resolvers.set(follower, resolve);
  return follower as T;
}

/** A tenant's own structure in place of one that follows the scope. Anything else is given back. */
export function inScope(structure: unknown, tenant: string): unknown {
  return resolvers.get(structure as object)?.(tenant) ?? structure;
}
