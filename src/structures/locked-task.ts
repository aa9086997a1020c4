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
  const inTime = () => monotonicNow() < lock.until;
  // A grant that was slow to come may have run out on its way.
  if (!inTime() && !(await lock.extend())) throw lock.loss();

  let loss: ConflictError | undefined;
  const lose = () => {
    if (!lock.released) controller.abort((loss ??= lock.loss()));
  };
  let stop = keepAlive(lock, lose);
  lock.changed = (held) => {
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
    lock.changed = undefined;
    const held = inTime();
    // A lock that Redis could not be told to free runs out by itself.
    if (!lock.released && !(await lock.free().catch(() => held))) lose();
  }
  if (loss) throw loss;
  return result;
}
