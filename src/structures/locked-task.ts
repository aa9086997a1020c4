import type { ConflictError } from '../common/errors';
import { monotonicNow } from '../common/timers';
import { keepAlive } from './core/lease';
import type { HeldLock } from './held-lock';

/** Runs a task while renewing its lock, and frees the lock afterwards. A loss aborts the controller. */
export async function runLocked<R>(
  lock: HeldLock,
  controller: AbortController,
  task: (signal: AbortSignal, lock: HeldLock) => R | Promise<R>,
): Promise<R> {
  const inTime = () => monotonicNow() < lock.validUntil;
  // If the reply that granted the lock was slow, the lock may have expired already.
  if (!inTime() && !(await lock.extend())) throw lock.lostError();

  let loss: ConflictError | undefined;
  const lose = () => {
    if (!lock.released) controller.abort((loss ??= lock.lostError()));
  };
  let stop = keepAlive(lock, lose);
  lock.onChange = (held) => {
    stop();
    if (held) stop = keepAlive(lock, lose);
    else lose();
  };

  let result: R;
  try {
    result = await task(controller.signal, lock);
  } catch (error) {
    if (loss && error !== loss) loss.cause = error;
    throw loss ?? error;
  } finally {
    stop();
    lock.onChange = undefined;
    const held = inTime();
    // If the release fails, the lock expires by itself.
    if (!lock.released && !(await lock.free().catch(() => held))) lose();
  }
  if (loss) throw loss;
  return result;
}
