import { Fifo } from '../../common/fifo';
import { Pending } from '../../common/pending';
import { timeoutEnd } from '../../common/stalls';
import { TickBatcher } from '../../common/tick-batcher';
import { monotonicNow } from '../../common/timers';
import { isTransient } from '../../redis/errors';
import { Batch } from './batch';
import { BatchError, type Lane } from './lane';
import type { Outcome, Plan } from './plan';

/** A plan that waits for a lane. */
class QueuedPlan extends Pending<Plan, Outcome> {
  /** When it joined the queue, which is at the end of its tick. */
  queuedAt = 0;
}

/** Small batches let Redis work on one while the next is made; a backlog gets larger ones. */
const BATCH_PLANS = 32;
const BACKLOG_BATCH_PLANS = 128;
/** Bounds on a batch of several plans, so that no script runs long. */
const BATCH_ELEMENTS = 1000;
const BATCH_BYTES = 1024 * 1024;

/** Takes from the front of a queue up to `limit` plans that can share a batch, and at least one. */
export function takeBatch<Entry extends { item: Plan }>(
  queue: Fifo<Entry>,
  limit: number,
): Entry[] {
  const batch: Entry[] = [];
  const locks = new Set<string>();
  let elements = 0;
  let bytes = 0;
  for (let next; batch.length < limit && (next = queue.peek());) {
    const plan = next.item;
    elements += plan.guards.length + plan.effort;
    bytes += plan.bytes;
    if (batch.length > 0) {
      if (plan.alone || batch[0].item.alone) break;
      if (elements > BATCH_ELEMENTS || bytes > BATCH_BYTES) break;
      if (plan.locks.some((lock) => locks.has(lock))) break;
    }
    batch.push(queue.shift()!);
    if (queue.length > 0) for (const lock of plan.locks) locks.add(lock);
  }
  return batch;
}

/** Has a plan made again if it holds a reading of the clock, which a long stall has outdated. */
function failClockGuard({ item: plan, resolve }: QueuedPlan): boolean {
  const guard = plan.guards.find(({ kind }) => kind === 'clock');
  if (guard) resolve({ failures: [{ guard, size: 0, wrongType: false }], replies: [] });
  return guard !== undefined;
}

/** Gathers the plans of one tick into batches, and gives each batch a lane. */
export class CommitQueue {
  readonly lanes: Lane[] = [];
  private readonly idleLanes: Lane[] = [];
  private readonly waiting = new Fifo<QueuedPlan>();
  private readonly batcher = new TickBatcher<QueuedPlan>((arrived) => this.dispatch(arrived));
  private lastResultAt = 0;

  constructor(
    private readonly createLane: () => Lane,
    private readonly maxLanes: number,
    private readonly timeout: number,
  ) {}

  add(plan: Plan): Promise<Outcome> {
    return new Promise((resolve, reject) =>
      this.batcher.add(new QueuedPlan(plan, resolve, reject)),
    );
  }

  private dispatch(arrived: readonly QueuedPlan[]): void {
    const { waiting, lanes, maxLanes } = this;
    const now = monotonicNow();
    for (const queued of arrived) {
      queued.queuedAt = now;
      waiting.push(queued);
    }
    while (waiting.length > 0) {
      let lane = this.idleLanes.pop();
      if (!lane && lanes.length === maxLanes) break;
      if (!lane) lanes.push((lane = this.createLane()));
      const backlog = waiting.length > BATCH_PLANS * maxLanes;
      const batch = takeBatch(waiting, backlog ? BACKLOG_BATCH_PLANS : BATCH_PLANS);
      // A long queue is no reason to time out while Redis keeps answering.
      void this.send(lane, batch, Math.max(batch[0].queuedAt, this.lastResultAt));
    }
  }

  /** Sends plans until each has an outcome. If one's guard fails, the others are sent again. */
  private async send(lane: Lane, batched: QueuedPlan[], since: number): Promise<void> {
    let pending = batched;
    let outsideMulti = false;
    while (pending.length > 0) {
      const timeoutAt = timeoutEnd(since, this.timeout);
      if (timeoutAt - since > 2 * this.timeout) {
        pending = pending.filter((queued) => !failClockGuard(queued));
        if (pending.length === 0) break;
      }
      try {
        if (monotonicNow() >= timeoutAt) throw BatchError.timedOut();
        const batch = new Batch(pending.map(({ item }) => item));
        const outcomes = batch.outcomes(await lane.send(batch, timeoutAt, outsideMulti));
        since = this.lastResultAt = monotonicNow();
        pending = pending.filter(({ resolve }, i) => !outcomes[i] || resolve(outcomes[i]));
      } catch (error) {
        // A stall used up the batch's time before it could run, so it goes again with a later cut-off.
        const notRun = error instanceof BatchError && !error.mayHaveRun && isTransient(error.cause);
        if (notRun && timeoutEnd(since, this.timeout) > timeoutAt) continue;
        // Out of memory, Redis refuses MULTI but still runs a script that starts with a removal.
        outsideMulti = error instanceof BatchError && error.outOfMemory && !outsideMulti;
        pending = pending.filter(({ item: plan, reject }) => {
          if (outsideMulti && plan.frees) return true;
          reject(error instanceof BatchError ? error.errorFor(plan) : error);
          return false;
        });
      }
    }
    this.idleLanes.push(lane);
    if (this.waiting.length > 0) this.batcher.schedule();
  }
}
