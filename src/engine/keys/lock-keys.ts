import type { StructureKeys } from './structure-keys';

/** The sorted set of a lock's ids that were acquired and not released, by deadline. */
export function holdsKey({ fence }: StructureKeys): string {
  return `${fence}:holds`;
}

/** The sorted set of a lock's waiters by arrival, given the key of its id. */
export function waitersKey(idKey: string): string {
  return `${idKey}:waiters`;
}

/** The sorted set of when each waiter loses its place, given the key of the lock's id. */
export function waiterDeadlinesKey(idKey: string): string {
  return `${waitersKey(idKey)}:deadlines`;
}
