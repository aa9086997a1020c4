import { randomUUID } from 'node:crypto';
import { CorruptRecordError } from '../common/errors';
import type { Id } from '../common/id';
import { monotonicNow, sleep } from '../common/timers';
import { commitPlan } from '../engine/commit-plan';
import type { Predicate } from '../engine/commit/call';
import { counterBelow, type RisingCounter } from '../engine/rising-counter';
import { retryAfterSweep } from '../records/expiry/make-room';
import { isNil } from '../redis/replies';
import type { Definition } from './core/definition';
import { IN_STRING, safeAddition } from './core/increment';
import type { Wait } from './core/wait';
import { StructureWrite } from './core/write';
import { HeldLock } from './held-lock';
import { CLOCK_TOLERANCE_MS } from './lock-clock';
import { CLOCK_CHECK_MS, type HoldEntry, type LockHolds } from './lock-holds';
import { QueuePlace, type LocalQueues } from './lock-queue';

/**
 * The fencing counter follows the server's time in microseconds, so it rises even if Redis loses it.
 * That is a safe integer until the year 2255.
 */
const FENCES_PER_MS = 1000;
/** The counter is set to the time once it is this far behind, which is less than a restart takes. */
const FENCE_LAG_MS = 10;
/** How often a wait for an owner to restore its lock looks whether the caller has given up. */
const CANCEL_CHECK_MS = 20;

/** What the requests for one partition of a lock, or for one tenant's, share. */
export interface LockState {
  readonly definition: Definition;
  /** All ids share one counter with no deadline, so Redis never evicts it. */
  readonly fences: RisingCounter;
  readonly holds: LockHolds;
  readonly holdsKey: string;
  readonly queues: LocalQueues;
}

/** One caller's attempts to take a lock from Redis. */
export class LockRequest {
  readonly place: QueuePlace;
  private readonly token = randomUUID();
  private readonly owned: Predicate;
  private readonly entry: HoldEntry;

  constructor(
    private readonly state: LockState,
    private readonly id: Id,
    readonly key: string,
    readonly ttlMs: number,
  ) {
    this.entry = { holdsKey: state.holdsKey, id };
    this.place = new QueuePlace(state.definition, key, this.token);
    this.owned = { read: { name: 'GET', key }, equals: this.token };
  }

  /** Takes the lock if it is free and nobody is ahead. With `queued` it keeps a place otherwise. */
  async attempt(queued: boolean, wait: Wait): Promise<HeldLock | null> {
    const { state, entry, key, token, ttlMs, place } = this;
    const { definition, fences, holds } = state;
    for (;;) {
      const requestedAt = monotonicNow();
      let plannedAt = 0;
      place.entered = false; // after an error, leaving would only wait for Redis once more
      const commit = () =>
        commitPlan(definition.context, definition.hashtagOf(key), (plan) =>
          this.write((plannedAt = holds.now()), queued).contribute(plan),
        );
      const [granted, restored, , counted, previousDeadline, rank] = await commit().catch((error) =>
        retryAfterSweep(definition.context, error, commit),
      );
      holds.noteReply(requestedAt);
      if (queued) place.noteRank(rank);
      const wentBack = fences.noteRestore(restored);
      if (isNil(counted)) {
        await this.giveBack(previousDeadline);
        const message = `The fencing counter of ${definition.label} is not a safe integer (see \`key\`); set it above every number that was given.`;
        throw new CorruptRecordError(message, { key: fences.key });
      }
      const fence = Number(counted);
      const rises = fences.accept(fence, 1);
      if (isNil(granted)) return null;
      const graceLeft = isNil(previousDeadline) ? 0 : holds.graceLeft(Number(previousDeadline));
      if (graceLeft > 0) {
        await this.giveBack(previousDeadline);
        // Nobody is known to hold the lock, so a timeout is no reason to report it as taken.
        const until = monotonicNow() + Math.min(graceLeft, CLOCK_CHECK_MS);
        while (!wait.cancelled && monotonicNow() < until) await sleep(CANCEL_CHECK_MS);
        if (wait.cancelled) return null;
        continue;
      }
      // An estimate of the time from before a loss or a step may be below another store's fences.
      const lag = holds.now() - (monotonicNow() - requestedAt) - plannedAt;
      if (rises && !wentBack && lag <= CLOCK_TOLERANCE_MS) {
        const onReleased = () => state.queues.wakeFirst(key);
        const deadline = plannedAt + ttlMs;
        const grant = { entry, key, token, fence, ttlMs, requestedAt, deadline, holds, onReleased };
        return new HeldLock(definition, grant);
      }
      await this.giveBack(previousDeadline);
    }
  }

  private write(now: number, queued: boolean): StructureWrite {
    const { id, place, owned, ttlMs } = this;
    const { definition, fences, holds } = this.state;
    const write = new StructureWrite(definition, id, this.key, 'records');
    // With this guard, setting a counter that is behind to the server's time never lowers it.
    const time = now - FENCE_LAG_MS;
    write.guardFirst({ kind: 'clock', time });
    const behind = counterBelow(fences.key, time * FENCES_PER_MS);
    const hasTurn = queued ? place.enter(write, now) : place.queueIsEmpty;
    const counts = safeAddition(IN_STRING, fences.key, '', 1);
    write
      .runForReply('SET', [this.token, 'NX', 'PX', String(ttlMs)], hasTurn)
      // After a loss, other stores may have seen higher fences, so the time must set the counter too.
      .add(fences.restore(0))
      .add({ name: 'SET', key: fences.key, args: [{ fromNow: 'microseconds' }], when: behind })
      .add(fences.restore())
      .add({ name: 'INCR', key: fences.key, when: counts, reply: true });
    holds.begin(write, this.entry, now + ttlMs, owned);
    if (queued) place.settle(write, owned);
    return write;
  }

  /** Undoes a grant that no caller has seen, and puts back the deadline of the hold before it. */
  private async giveBack(previousDeadline: unknown): Promise<void> {
    const { id, entry, owned } = this;
    const { definition, holds } = this.state;
    await new StructureWrite(definition, id, this.key, 'records')
      .add(
        isNil(previousDeadline)
          ? holds.remove(entry, owned)
          : holds.set(entry, Number(previousDeadline), owned),
      )
      .run('UNLINK', undefined, owned)
      .commit();
  }
}
