import { ConflictError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument, FUNCTION, type Rules } from '../common/options';
import { toMilliseconds } from '../common/ttl';
import { holdsKey } from '../engine/keys/lock-keys';
import { RisingCounter } from '../engine/rising-counter';
import { ambientBuffer } from '../engine/transaction/ambient';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { SECONDS, STRUCTURE_RULES, type GroupOptions } from './core/options';
import { storeClosing, Wait, WAIT_RULES, type WaitOptions } from './core/wait';
import type { HeldLock } from './held-lock';
import { LockHolds } from './lock-holds';
import { LocalQueues } from './lock-queue';
import { LockRequest, type LockState } from './lock-request';
import { runLocked } from './locked-task';
import { KeptLocks } from './transaction/kept-locks';

export interface LockOptions extends GroupOptions {
  /** Seconds for which a lock is held unless it is renewed. The default is 30. */
  ttl?: number | undefined;
}

export interface AcquireOptions extends WaitOptions {
  /** Seconds for which this hold lasts, in place of the lock's `ttl`. */
  ttl?: number | undefined;
}

export const LOCK: StructureKind<LockOptions> = {
  name: 'lock',
  rules: STRUCTURE_RULES,
  deadlines: [],
};

const DEFAULT_TTL_MS = 30_000;
const DEFAULT_TIMEOUT = 10_000;
const TRY_RULES: Rules<Pick<AcquireOptions, 'ttl'>> = { ttl: SECONDS };
const ACQUIRE_RULES: Rules<AcquireOptions> = { ...WAIT_RULES, ...TRY_RULES };

/** A lock with a deadline for each id. Waiters get it in about the order in which they came. */
export class Lock {
  private readonly definition: Definition<LockOptions>;
  private readonly queues: LocalQueues;

  /** @internal */
  constructor(definition: Definition<LockOptions>) {
    this.definition = definition;
    this.queues = definition.declaration.shared('queues', () => new LocalQueues());
    // The longer it has watched the clock, the sooner it can take the lock of an owner that died.
    LockHolds.of(definition, definition.keys.hashtag);
  }

  /** The id's Redis key. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Waits for the lock, by default for 10 seconds. If it stays taken, a `ConflictError`. */
  acquire(id: Id, options: AcquireOptions = {}): Promise<HeldLock> {
    return this.definition.run('acquire', id, () => this.obtainOrFail(id, options));
  }

  /** The lock if it is free now and nobody waits for it, or else `null`. */
  tryAcquire(id: Id, options: Pick<AcquireOptions, 'ttl'> = {}): Promise<HeldLock | null> {
    const { definition } = this;
    return definition.run('tryAcquire', id, () => {
      const { ttl } = definition.checkOptions(options, TRY_RULES);
      return this.obtain(id, { ttl, timeout: 0 });
    });
  }

  /**
   * Runs a function under the lock, renews the lock meanwhile and releases it afterwards. The
   * signal fires when the lock is lost, and the call is then a `ConflictError`. It also fires
   * when the store begins to close.
   */
  using<R>(
    id: Id,
    task: (signal: AbortSignal, lock: HeldLock) => R | Promise<R>,
    options: AcquireOptions = {},
  ): Promise<R> {
    const { context, label } = this.definition;
    return this.definition.run('using', id, async () => {
      checkArgument(label, 'task', task, FUNCTION);
      const controller = new AbortController();
      const interrupt = () => controller.abort(storeClosing(this.definition));
      context.beforeClose.add(interrupt);
      try {
        const lock = await this.obtainOrFail(id, options);
        return await this.definition.runFunction(() => runLocked(lock, controller, task));
      } finally {
        context.beforeClose.delete(interrupt);
      }
    });
  }

  private stateOf(id: Id): LockState {
    const { definition, queues } = this;
    const { context, label, tenant } = definition;
    const keys = definition.partitionOf(id);
    const fences = RisingCounter.of(context, label, keys.hashtag, keys.fence, tenant);
    const holds = LockHolds.of(definition, keys.hashtag);
    return { definition, fences, holds, holdsKey: holdsKey(keys), queues };
  }

  private async obtainOrFail(id: Id, options: AcquireOptions): Promise<HeldLock> {
    const lock = await this.obtain(id, options);
    if (lock) return lock;
    const entity = this.definition.label;
    const message = `Another owner held ${entity} until the timeout; try again, or raise the timeout.`;
    throw new ConflictError(message, { entity, id });
  }

  private async obtain(id: Id, options: AcquireOptions): Promise<HeldLock | null> {
    const { definition } = this;
    const {
      ttl,
      timeout = DEFAULT_TIMEOUT,
      signal,
    } = definition.checkOptions(options, ACQUIRE_RULES);
    const key = this.keyOf(id);
    const ttlMs = ttl === undefined ? (definition.ttlMs ?? DEFAULT_TTL_MS) : toMilliseconds(ttl);
    const state = this.stateOf(id);
    const request = new LockRequest(state, id, key, ttlMs);
    const { place } = request;
    let gaveWay: KeptLocks | undefined;
    const wait = new Wait(definition.context, timeout, signal);
    try {
      for (let attempt = 1; ; attempt++) {
        const buffer = ambientBuffer(definition.context);
        const keptLocks = buffer && KeptLocks.of(buffer);
        const queued = attempt > 1;
        let lock = keptLocks ? await keptLocks.takeBack(key, ttlMs) : null;
        if (!lock && (!queued || state.queues.join(key, wait))) {
          lock = await request.attempt(queued, wait);
          if (lock) keptLocks?.noteAcquired(lock);
        }
        if (lock && !wait.cancelled) {
          gaveWay = undefined;
          return lock;
        }
        if (lock) await lock.free().catch(() => undefined); // the lock expires by itself
        if (wait.over()) break;
        // The first attempt may have lost to a parallel call of the same transaction.
        if (!queued) continue;
        if (buffer && (await keptLocks!.giveWay(key, place.waitedMs, buffer))) {
          gaveWay = keptLocks;
          continue;
        }
        // A caller behind others sleeps until it is first, unless its transaction may need it sooner.
        const polls = state.queues.join(key, wait) || buffer;
        if (!(await wait.pause(polls ? place.pollDelay() : undefined))) break;
      }
    } finally {
      state.queues.leave(key, wait);
      wait.end();
      gaveWay?.noteFailedWait(key);
      if (place.entered) await place.leave();
    }
    if (wait.closing) throw storeClosing(definition);
    return null;
  }
}
