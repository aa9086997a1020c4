import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { TransactionRun } from '../../engine/transaction/run';
import { keepAlive } from '../core/lease';
import type { HeldLock } from '../held-lock';

/**
 * The locks that were released inside a transaction. The writes that they protect wait for its
 * commit, so they are kept until then.
 */
export class KeptLocks {
  private readonly kept = new Map<string, { lock: HeldLock; stopRenewing: () => void }>();

  constructor(run: TransactionRun) {
    run.onEnd(async () => {
      // A lock that Redis could not be told to free runs out by itself.
      await Promise.allSettled(Array.from(this.kept.keys(), (key) => this.take(key)!.unlock()));
    });
  }

  /** Keeps a lock, and refuses the commit if it is lost by then, where the commit can reach it. */
  keep(lock: HeldLock, buffer: TransactionBuffer): void {
    const { owned, definition } = lock;
    this.take(owned.read.key);
    this.kept.set(owned.read.key, { lock, stopRenewing: keepAlive(lock, () => undefined) });
    buffer.writes.push((plan) => {
      if (buffer.run.cluster && plan.hashtag !== definition.hashtag) return;
      plan.expect(owned, () => Promise.reject(lock.loss())).locks.push(owned.read.key);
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
