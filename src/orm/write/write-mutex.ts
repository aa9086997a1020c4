import { KeyedMutex } from '../../common/keyed-queue';
import type { Context } from '../../engine/context';
import type { TransactionBuffer } from '../../engine/transaction/buffer';

/** How long a user's function keeps its place in a queue. It may be waiting for a write behind it. */
export const MAX_HOLD_MS = 250;

const mutexes = new WeakMap<object, KeyedMutex<unknown>>();

/**
 * The mutex of a store or a transaction's buffer, for users' functions that would conflict if they ran
 * at once. A store's orders the reruns of transactions. A buffer's orders the writes to each record, and
 * the reruns of its nested transactions.
 */
export function writeMutex(
  owner: Context | TransactionBuffer,
  { policy }: Context,
): KeyedMutex<unknown> {
  let mutex = mutexes.get(owner);
  if (!mutex) {
    mutex = new KeyedMutex({ maxHold: MAX_HOLD_MS, maxWait: policy.timeout });
    mutexes.set(owner, mutex);
  }
  return mutex;
}
