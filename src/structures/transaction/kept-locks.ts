import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { UnitOfWork } from '../../orm/transaction/unit-of-work';
import { keepAlive } from '../core/lease';
import type { HeldLock } from '../held-lock';

/**
 * The locks that were released inside a transaction. The writes that they protect wait for its
 * commit, so they are kept until then.
 */
export class KeptLocks {
  private readonly kept = new Map<string, { lock: HeldLock; stopRenewing: () => void }>();

  constructor(work: UnitOfWork) {
    work.onEnd(async () => {
      // A lock that Redis could not be told to free runs out by itself.
      await Promise.allSettled(Array.from(this.kept.keys(), (key) => this.take(key)!.unlock()));
    });
  }

  /** Keeps a lock, and refuses the commit if it is lost by then, where the commit can reach it. */
  keep(lock: HeldLock, buffer: TransactionBuffer): void {
    const { owned, definition } = lock;
    this.take(owned.read.key);
    this.kept.set(owned.read.key, { lock, stopRenewing: keepAlive(lock, () => undefined) });
    buffer.writes.push({
      write(plan) {
        if (buffer.work.cluster && plan.slot !== definition.slot) return;
        plan.expect(owned, () => Promise.reject(lock.loss())).locks.push(owned.read.key);
      },
    });
  }

  /** Gives a kept lock back to the transaction, which would otherwise wait for itself. */
  take(key: string): HeldLock | undefined {
    const { lock, stopRenewing } = this.kept.get(key) ?? {};
    this.kept.delete(key);
    stopRenewing?.();
    return lock;
  }
}
