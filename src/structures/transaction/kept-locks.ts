import { StaleRecord } from '../../engine/stale';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { TransactionScope } from '../../engine/transaction/scope';
import { keepAlive } from '../core/lease';
import type { HeldLock } from '../held-lock';

/**
 * How long a transaction waits with its kept locks for a lock whose key sorts after all of theirs.
 * In every cycle of transactions one waits against that order and gives way at once, so the others
 * need not. The limit is for a cycle through an owner that is not a transaction.
 */
const ORDERED_WAIT_MS = 300;

interface KeptLock {
  readonly lock: HeldLock;
  /** The buffer in which it was last released. */
  readonly buffer: TransactionBuffer;
  readonly stopRenewing: () => void;
}

/**
 * The locks that were released inside a transaction. The writes that they protect wait for its
 * commit, so they stay locked until it ends, through any reruns.
 */
export class KeptLocks {
  private static readonly byScope = new WeakMap<TransactionScope, KeptLocks>();
  private readonly kept = new Map<string, KeptLock>();
  /** The last lock that the transaction itself acquired on each key. */
  private readonly acquired = new Map<string, HeldLock>();
  /** The keys for which a wait has timed out or was aborted even after the transaction gave way. */
  private readonly failedWaits = new Set<string>();
  private ended = false;

  private constructor(scope: TransactionScope) {
    scope.onEnd(() => {
      this.ended = true;
      return this.unlock([...this.kept.keys()]);
    });
  }

  static of(buffer: TransactionBuffer): KeptLocks {
    const { scope } = buffer.run;
    let locks = KeptLocks.byScope.get(scope);
    if (!locks) KeptLocks.byScope.set(scope, (locks = new KeptLocks(scope)));
    return locks;
  }

  noteAcquired(lock: HeldLock): void {
    this.acquired.set(lock.key, lock);
  }

  /** Records that giving way did not help a wait, so that a rerun does not give way for it again. */
  noteFailedWait(key: string): void {
    this.failedWaits.add(key);
  }

  /** Releases a lock inside the transaction. False if it was lost, or released already. */
  async release(lock: HeldLock, buffer: TransactionBuffer): Promise<boolean> {
    const { key, definition } = lock;
    const earlier = this.kept.get(key);
    // A rerun repeats the release of a lock that was acquired before the transaction.
    const repeated = earlier?.lock === lock && !buffer.isWithin(earlier.buffer);
    if (lock.released && !repeated) return false;
    if (!buffer.dirty && this.isOwn(lock)) return lock.unlock();
    if (!(await lock.extend())) return false;
    if (this.ended) return lock.unlock(); // the release was not awaited
    this.take(key);
    this.kept.set(key, { lock, buffer, stopRenewing: keepAlive(lock, () => undefined) });
    if (buffer.dirty) {
      buffer.writes.push((plan) => {
        if (buffer.run.cluster && plan.hashtag !== definition.hashtagOf(key)) return;
        plan.expect(lock.owned, () => Promise.reject(lock.lostError())).locks.push(key);
      });
    }
    return (lock.released = true);
  }

  /** Hands a kept lock back to the transaction, which would otherwise wait for itself. */
  async takeBack(key: string, ttlMs: number): Promise<HeldLock | null> {
    const lock = this.take(key);
    return lock && (await Object.assign(lock, { ttlMs, released: false }).extend()) ? lock : null;
  }

  private take(key: string): HeldLock | undefined {
    const { lock, stopRenewing } = this.kept.get(key) ?? {};
    this.kept.delete(key);
    stopRenewing?.();
    return lock;
  }

  /**
   * Prevents a deadlock while the transaction waits for `key`: it frees the kept locks, which the
   * owner of `key` may be waiting for. The writes made under them are then unprotected, so the run
   * cannot commit and is repeated. Says whether it freed any.
   */
  async giveWay(key: string, waitedMs: number, buffer: TransactionBuffer): Promise<boolean> {
    const heldByItself = this.kept.has(key) || this.acquired.get(key)?.released === false;
    if (heldByItself || this.failedWaits.has(key)) return false;
    // A rerun would not acquire a lock from before the transaction again, so such a lock stays.
    const own = [...this.kept.values()].filter(({ lock }) => this.isOwn(lock));
    const keys = own.map(({ lock }) => lock.key);
    if (keys.length === 0) return false;
    if (waitedMs < ORDERED_WAIT_MS && keys.every((kept) => kept < key)) return false;
    const used = own.find((kept) => kept.buffer.run === buffer.run);
    if (used) {
      let root = buffer;
      while (root.parent) root = root.parent;
      // Reruns queue by this name. A token is unique, so this rerun waits for no other.
      root.validations.unshift(() => Promise.reject(new StaleRecord(used.lock.token)));
    }
    await this.unlock(keys);
    return true;
  }

  private isOwn(lock: HeldLock): boolean {
    return this.acquired.get(lock.key) === lock;
  }

  private async unlock(keys: readonly string[]): Promise<void> {
    // If a release fails, the lock expires by itself.
    await Promise.allSettled(keys.map((key) => this.take(key)!.unlock()));
  }
}
