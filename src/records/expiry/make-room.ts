import { isOutOfMemory } from '../../common/connection-failure';
import { monotonicNow } from '../../common/timers';
import { BatchError } from '../../engine/commit/lane';
import type { Context } from '../../engine/context';
import { SweeperGroup } from './sweeper-group';

function isFull(error: unknown): boolean {
  return error instanceof BatchError ? error.outOfMemory : isOutOfMemory(error);
}

/**
 * Handles the error of a write. If Redis was out of memory, it sweeps and writes again for as long as
 * sweeps find leftovers, up to `policy.timeout`: Redis cannot evict those by itself.
 */
export async function retryAfterSweep<T>(
  context: Context,
  failure: unknown,
  write: () => Promise<T>,
): Promise<T> {
  if (!isFull(failure)) throw failure;
  const group = SweeperGroup.of(context);
  const timeoutAt = monotonicNow() + context.policy.timeout;
  // A sweep that finds nothing is followed by a write too, as another store may have made room.
  for (let fruitless = 0; fruitless < 2 && !group.empty && monotonicNow() < timeoutAt;) {
    if (!(await group.makeRoom())) fruitless++;
    try {
      return await write();
    } catch (error) {
      if (!isFull(error)) throw error;
    }
  }
  throw failure;
}

/** Has a store's ordered writes, which are those of most structures, sweep when Redis is full. */
export function sweepWhenFull(context: Context): void {
  context.committer.retryWhenFull = (error, send) => retryAfterSweep(context, error, send);
}
