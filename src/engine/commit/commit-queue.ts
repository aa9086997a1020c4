import { Pending } from '../../common/pending';
import { monotonicNow, nextTick } from '../../common/timers';
import { Batch } from './batch';
import { Undelivered, type Lane } from './lane';
import type { Outcome, Plan } from './plan';

type Waiting = Pending<Plan, Outcome>;

/** Small batches let Redis work on one while the next is made; a backlog gets larger ones. */
const BATCH_PLANS = 32;
const BACKLOG_BATCH_PLANS = 128;
/** Bounds on a batch of several plans, so that no script runs long. */
const BATCH_ELEMENTS = 1000;
const BATCH_BYTES = 1024 * 1024;

/** Gathers the plans of one tick into batches, and gives each batch a lane. */
export class CommitQueue {
  readonly lanes: Lane[] = [];
  private readonly idle: Lane[] = [];
  private waiting: Waiting[] = [];
  private head = 0;
  private scheduled = false;
  /** When each waiting plan came. */
  private arrivals: number[] = [];
  private lastVerdict = 0;

  constructor(
    private readonly createLane: () => Lane,
    private readonly maxLanes: number,
    private readonly timeout: number,
  ) {}

  add(plan: Plan): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      this.waiting.push(new Pending(plan, resolve, reject));
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    nextTick(this.flush);
  }

  private readonly flush = (): void => {
    this.scheduled = false;
    const now = monotonicNow();
    while (this.arrivals.length < this.waiting.length) this.arrivals.push(now);
    while (this.head < this.waiting.length) {
      let lane = this.idle.pop();
      if (!lane && this.lanes.length === this.maxLanes) break;
      if (!lane) this.lanes.push((lane = this.createLane()));
      // A long queue is no reason to time out while Redis keeps answering.
      const since = Math.max(this.arrivals[this.head], this.lastVerdict);
      void this.carry(lane, this.take(), since + this.timeout);
    }
    if (this.head * 2 >= this.waiting.length) {
      this.waiting = this.waiting.slice(this.head);
      this.arrivals = this.arrivals.slice(this.head);
      this.head = 0;
    }
  };

  /** The next plans that can share a batch. */
  private take(): Waiting[] {
    const { waiting, head } = this;
    const backlog = waiting.length - head > BATCH_PLANS * this.maxLanes;
    const end = Math.min(waiting.length, head + (backlog ? BACKLOG_BATCH_PLANS : BATCH_PLANS));
    const locks = new Set<string>();
    let elements = 0;
    let bytes = 0;
    let next = head;
    for (; next < end; next++) {
      const plan = waiting[next].item;
      elements += plan.guards.length + plan.effort;
      bytes += plan.bytes;
      if (next > head) {
        if (plan.alone || waiting[head].item.alone) break;
        if (elements > BATCH_ELEMENTS || bytes > BATCH_BYTES) break;
        if (plan.locks.some((lock) => locks.has(lock))) break;
      }
      if (next + 1 < end) for (const lock of plan.locks) locks.add(lock);
    }
    this.head = next;
    return waiting.slice(head, next);
  }

  /** Sees each plan to its outcome. A batch runs whole or not at all, so some go round again. */
  private async carry(lane: Lane, batched: Waiting[], deadline: number): Promise<void> {
    let pending = batched;
    let outsideMulti = false;
    while (pending.length > 0) {
      try {
        if (monotonicNow() >= deadline) throw new Undelivered(new Error('no turn'), false);
        const batch = new Batch(pending.map(({ item }) => item));
        const outcomes = batch.outcomes(await lane.deliver(batch, deadline, outsideMulti));
        this.lastVerdict = monotonicNow();
        deadline = this.lastVerdict + this.timeout;
        pending = pending.filter(({ resolve }, i) => !outcomes[i] || resolve(outcomes[i]));
      } catch (error) {
        // A full Redis refuses MULTI, but runs a script that starts by removing something.
        const full: boolean = error instanceof Undelivered && error.outOfMemory && !outsideMulti;
        outsideMulti = full;
        pending = pending.filter(({ item: plan, reject }) => {
          if (full && plan.frees) return true;
          reject(error instanceof Undelivered ? error.errorFor(plan) : error);
          return false;
        });
      }
    }
    this.idle.push(lane);
    if (this.head < this.waiting.length) this.schedule();
  }
}
