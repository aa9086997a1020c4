import { KeyedMutex } from '../../common/keyed-queue';
import type { Context } from '../../engine/context';

/** How long a user's function keeps its place in a queue. It may be waiting for a write behind it. */
export const MAX_HOLD_MS = 250;

const mutexes = new WeakMap<object, KeyedMutex<unknown>>();

/**
 * The mutex of a store or a transaction, for users' functions that would conflict if they ran at once.
 * It only saves reruns: the guards of the commit make them safe.
 */
export function writeMutex(owner: object, { policy }: Context): KeyedMutex<unknown> {
  let mutex = mutexes.get(owner);
  if (!mutex) {
    mutex = new KeyedMutex({ maxHold: MAX_HOLD_MS, maxWait: policy.timeout });
    mutexes.set(owner, mutex);
  }
  return mutex;
}
