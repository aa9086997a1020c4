import { randomUUID } from 'node:crypto';
import { ConflictError, CorruptRecordError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument, FUNCTION, type Rules } from '../common/options';
import { monotonicNow } from '../common/timers';
import { toMilliseconds } from '../common/ttl';
import { ambientBuffer } from '../engine/transaction/ambient';
import { isNil } from '../redis/replies';
import type { Definition, StructureKind } from './core/definition';
import { IN_STRING, safeAddition } from './core/increment';
import { SECONDS, STRUCTURE_RULES, type GroupOptions } from './core/options';
import { storeClosing, Wait, WAIT_RULES, Waiters, type WaitOptions } from './core/wait';
import { StructureWrite } from './core/write';
import { HeldLock } from './held-lock';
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

/** A lock with a deadline for each id. */
export class Lock {
  private readonly definition: Definition<LockOptions>;
  private readonly waiters = new Waiters();

  /** @internal */
  constructor(definition: Definition<LockOptions>) {
    this.definition = definition;
  }

  /** The id's Redis key. */
  keyOf(id: Id): string {
    return this.definition.keyOf(id);
  }

  /** Waits for the lock, by default for 10 seconds. If it stays taken, a `ConflictError`. */
  acquire(id: Id, options: AcquireOptions = {}): Promise<HeldLock> {
    return this.definition.run('acquire', id, () => this.obtainOrFail(id, options));
  }

  /** The lock if it is free now, or else `null`. */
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
        return await runLocked(await this.obtainOrFail(id, options), controller, task);
      } finally {
        context.beforeClose.delete(interrupt);
      }
    });
  }

  private async obtainOrFail(id: Id, options: AcquireOptions): Promise<HeldLock> {
    const lock = await this.obtain(id, options);
    if (lock) return lock;
    const entity = this.definition.label;
    const message = `Another owner held ${entity} until the timeout; try again, or raise the timeout.`;
    throw new ConflictError(message, { entity, id });
  }

  private async obtain(id: Id, options: AcquireOptions): Promise<HeldLock | null> {
    const { definition, waiters } = this;
    const {
      ttl,
      timeout = DEFAULT_TIMEOUT,
      signal,
    } = definition.checkOptions(options, ACQUIRE_RULES);
    const key = this.keyOf(id);
    const ttlMs = ttl === undefined ? (definition.ttlMs ?? DEFAULT_TTL_MS) : toMilliseconds(ttl);
    const began = monotonicNow();
    let gaveWay: KeptLocks | undefined;
    const wait = new Wait(definition.context, timeout, signal);
    try {
      for (let attempt = 1; ; attempt++) {
        const lock = await this.attempt(id, key, ttlMs);
        if (lock && !wait.cancelled) {
          gaveWay = undefined;
          return lock;
        }
        if (lock) await lock.free().catch(() => undefined); // the lock expires by itself
        if (wait.over()) break;
        // The first attempt may have lost to a parallel call of the same transaction.
        const buffer = attempt > 1 && ambientBuffer(definition.context);
        if (buffer && (await KeptLocks.of(buffer).giveWay(key, monotonicNow() - began, buffer))) {
          gaveWay = KeptLocks.of(buffer);
          continue;
        }
        if (!(await waiters.during(key, wait, () => wait.poll(attempt)))) break;
      }
    } finally {
      wait.end();
      gaveWay?.noteFailedWait(key);
    }
    if (wait.closing) throw storeClosing(definition);
    return null;
  }

  private async attempt(id: Id, key: string, ttlMs: number): Promise<HeldLock | null> {
    const { definition } = this;
    const buffer = ambientBuffer(definition.context);
    const keptLocks = buffer && KeptLocks.of(buffer);
    const kept = keptLocks?.take(key);
    if (kept && (await Object.assign(kept, { ttlMs, released: false }).extend())) return kept;
    const token = randomUUID();
    const requestedAt = monotonicNow();
    // All ids share one counter with no deadline: Redis never evicts it, and a freed id leaves no key.
    const fences = definition.keys.fence;
    const counts = safeAddition(IN_STRING, fences, '', 1);
    const [granted, fence] = await new StructureWrite(definition, id, key, 'records')
      .runForReply('SET', [token, 'NX', 'PX', String(ttlMs)], counts)
      .add({ name: 'INCR', key: fences, when: counts, reply: true })
      .commit();
    if (isNil(fence)) {
      const message = `The fencing counter of ${definition.label} is not a safe integer (see \`key\`); set it above every number that was given.`;
      throw new CorruptRecordError(message, { key: fences });
    }
    if (isNil(granted)) return null;
    const onReleased = () => this.waiters.wakeFirst(key);
    const grant = { id, key, token, fence: Number(fence), ttlMs, requestedAt, onReleased };
    const lock = new HeldLock(definition, grant);
    keptLocks?.noteAcquired(lock);
    return lock;
  }
}
