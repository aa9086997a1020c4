import type { Id } from '../common/id';
import { MAX_ELEMENTS } from '../common/policy';
import { monotonicNow } from '../common/timers';
import type { Command, Predicate } from '../engine/commit/call';
import { holdsKey } from '../engine/keys/lock-keys';
import type { Definition } from './core/definition';
import type { StructureWrite } from './core/write';
import { SORTED_SET } from './lock-queue';

/** An estimate of the server's time is taken to be right within this. */
export const CLOCK_TOLERANCE_MS = 250;
/** How many steps of the clock are remembered. */
const MAX_STEPS = 16;

/**
 * The deadlines of a lock's unreleased holds. When the server's clock steps ahead, Redis expires a
 * lock's key while its owner still counts on it. This record has no ttl, so it outlives the step,
 * and a store that saw the step waits for the time that the owner really has left.
 */
export class LockHolds {
  private static readonly byContext = new WeakMap<object, Map<string, LockHolds>>();
  private readonly key: string;
  /** The most by which the server's clock could be ahead of `monotonicNow()` at the last reply. */
  private maxOffset: number;
  private steps: { readonly seenAt: number; readonly size: number }[] = [];

  private constructor(private readonly definition: Definition) {
    this.key = holdsKey(definition.keys);
    this.maxOffset = this.now() - monotonicNow();
  }

  /** The store's one object for a lock, whatever options the lock is named with. */
  static of(definition: Definition): LockHolds {
    const { context, keys } = definition;
    let all = LockHolds.byContext.get(context);
    if (!all) LockHolds.byContext.set(context, (all = new Map<string, LockHolds>()));
    let holds = all.get(keys.fence);
    if (!holds) all.set(keys.fence, (holds = new LockHolds(definition)));
    return holds;
  }

  /** The estimate of the server's time. */
  now(): number {
    return this.definition.context.committer.now(this.definition.hashtag);
  }

  /** Records a new hold if `granted` passes. It replies with the deadline of the one before, if any. */
  begin(write: StructureWrite, id: Id, deadline: number, granted: Predicate): void {
    const { key } = this;
    write
      .guardKey(SORTED_SET, 0, key)
      .add({ name: 'ZSCORE', key, args: [String(id)], reply: true })
      .add(this.set(id, deadline, granted))
      // Locks that are left to expire stay in the record, so the earliest deadlines make room.
      .add({ name: 'ZREMRANGEBYRANK', key, args: ['0', String(-MAX_ELEMENTS - 1)] });
  }

  set(id: Id, deadline: number, when: Predicate): Command {
    return { name: 'ZADD', key: this.key, args: [String(deadline), String(id)], when };
  }

  remove(id: Id, when: Predicate): Command {
    return { name: 'ZREM', key: this.key, args: [String(id)], when };
  }

  /** Passes while the recorded hold is the one with this deadline. */
  endsAt(id: Id, deadline: number): Predicate {
    const read = { name: 'ZSCORE', key: this.key, args: [String(id)] };
    return { read, min: deadline, max: deadline };
  }

  /** Looks for a step of the clock. Call it after each reply, with the time of its request. */
  watchClock(requestedAt: number): void {
    const [now, seenAt] = [this.now(), monotonicNow()];
    const size = now - seenAt - this.maxOffset;
    // The step may be larger than `size` by the time that the reply took.
    const step = { seenAt, size: size + seenAt - requestedAt + CLOCK_TOLERANCE_MS };
    if (size > CLOCK_TOLERANCE_MS) this.steps = [...this.steps.slice(1 - MAX_STEPS), step];
    this.maxOffset = now - requestedAt;
  }

  /**
   * Whether a hold whose key has gone may have been cut short by a step. No hold outlasts its ttl,
   * so steps that were seen longer ago than that do not count.
   */
  wasCutShort(deadline: number, ttlMs: number): boolean {
    const since = monotonicNow() - ttlMs;
    const ahead = this.steps.reduce((sum, step) => sum + (step.seenAt > since ? step.size : 0), 0);
    return ahead > 0 && deadline > this.now() - ahead;
  }
}
