import { Fifo } from '../../common/fifo';
import { Pending } from '../../common/pending';
import { timeoutEnd } from '../../common/stalls';
import { TickBatcher } from '../../common/tick-batcher';
import { clearTimeout, monotonicNow, setTimeout } from '../../common/timers';
import type { Connection } from '../../redis/connection';
import { isTransient } from '../../redis/errors';
import { Batch, type BatchResult } from './batch';
import { BatchError, type Lane } from './lane';
import type { Outcome, Plan } from './plan';
import { takeBatch } from './take-batch';

/** A plan that waits for a lane. */
class QueuedPlan extends Pending<Plan, Outcome> {
  /** When it joined the queue, which is at the end of its tick. */
  queuedAt = 0;
}

/** One hashtag's part of a queue. */
class HashtagQueue {
  readonly waiting = new Fifo<QueuedPlan>();
  readonly idleLanes: Lane[] = [];
  /** How many batches in flight hold plans of it. */
  inFlight = 0;
  lastResultAt = 0;

  constructor(readonly hashtag: string) {}
}

/** Small batches let Redis work on one while the next is made; a backlog gets larger ones. */
const BATCH_PLANS = 32;
const BACKLOG_BATCH_PLANS = 128;
/** The most batches in flight that any hashtag could have joined. Later plans wait, and so merge. */
const MAX_SHARED_BATCHES = 4;

/** Has a plan made again if it holds a reading of the clock, which a long stall has outdated. */
function failClockGuard({ item: plan, resolve }: QueuedPlan): boolean {
  const guard = plan.guards.find(({ kind }) => kind === 'clock');
  if (guard) resolve({ failures: [{ guard, size: 0, wrongType: false }], replies: [] });
  return guard !== undefined;
}

/** Handles a batch's error. If Redis was out of memory, it may make room and call `send` again. */
export type RetryWhenFull = (
  error: unknown,
  send: () => Promise<BatchResult>,
) => Promise<BatchResult>;

/**
 * Gathers the plans of one tick into batches, and gives each batch a lane. Where the server allows
 * it, hashtags share batches. They take turns, so that the backlog of one holds up no other.
 */
export class CommitQueue {
  private readonly lanes = new Set<Lane>();
  /** The lanes that take no more batches, and whose receipts are still to be removed. */
  private readonly retired = new Set<Lane>();
  private readonly hashtags = new Map<string, HashtagQueue>();
  /** The hashtags that have plans waiting, in the order of their turns. */
  private readonly turns = new Set<HashtagQueue>();
  private readonly batcher = new TickBatcher<QueuedPlan>((arrived) => this.dispatch(arrived));
  private waitingPlans = 0;
  private sharedBatches = 0;
  private lastResultAt = 0;
  private closed = false;
  private retirement: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly createLane: (hashtag: string) => Lane,
    /** How many batches in flight may hold plans of one hashtag. */
    private readonly maxInFlight: number,
    private readonly retryWhenFull?: RetryWhenFull,
  ) {}

  add(plan: Plan): Promise<Outcome> {
    return new Promise((resolve, reject) =>
      this.batcher.add(new QueuedPlan(plan, resolve, reject)),
    );
  }

  /** Removes the receipts. Call it once no plan is in flight. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.retirement);
    await Promise.all(Array.from(this.lanes, (lane) => lane.close()));
  }

  /** Closes the idle lanes whose receipts hold copies, so that no copy stays of a deleted record. */
  private readonly retireLanes = (): void => {
    this.retirement = undefined;
    for (const lane of this.lanes) {
      const { idleLanes } = this.hashtags.get(lane.hashtag)!;
      if (!lane.holdsCopies || !idleLanes.includes(lane)) continue;
      idleLanes.splice(idleLanes.indexOf(lane), 1);
      this.retired.add(lane);
    }
    for (const lane of this.retired) {
      void lane.close().then((removed) => {
        if (!removed) return this.scheduleRetirement();
        this.retired.delete(lane);
        this.lanes.delete(lane);
      });
    }
  };

  private scheduleRetirement(): void {
    if (this.closed) return;
    this.retirement ??= setTimeout(this.retireLanes, this.connection.timeout).unref();
  }

  private queueOf({ hashtag }: Plan): HashtagQueue {
    let queue = this.hashtags.get(hashtag);
    if (!queue) this.hashtags.set(hashtag, (queue = new HashtagQueue(hashtag)));
    return queue;
  }

  private dispatch(arrived: readonly QueuedPlan[]): void {
    const { turns, maxInFlight, connection } = this;
    const now = monotonicNow();
    for (const queued of arrived) {
      const queue = this.queueOf(queued.item);
      queued.queuedAt = now;
      queue.waiting.push(queued);
      turns.add(queue);
    }
    this.waitingPlans += arrived.length;
    // A hashtag that still has plans after its turn goes to the end, where this loop meets it again.
    for (const { waiting, inFlight } of turns) {
      const shared = connection.spansHashtags && !waiting.peek()!.item.alone;
      if (inFlight === maxInFlight || (shared && this.sharedBatches === MAX_SHARED_BATCHES))
        continue;
      const backlog = (shared ? this.waitingPlans : waiting.length) > BATCH_PLANS * maxInFlight;
      const sources = shared && turns.size > 1 ? this.readyToSend() : [waiting];
      const batch = takeBatch(sources, backlog ? BACKLOG_BATCH_PLANS : BATCH_PLANS);
      this.waitingPlans -= batch.length;
      void this.run(batch, shared);
      if (batch.length >= BATCH_PLANS) connection.flush();
    }
  }

  private *readyToSend(): Generator<Fifo<QueuedPlan>> {
    for (const { waiting, inFlight } of this.turns) if (inFlight < this.maxInFlight) yield waiting;
  }

  /** Ends the turn of each hashtag in a batch, and counts the batch as in flight until it is done. */
  private async run(batch: QueuedPlan[], shared: boolean): Promise<void> {
    const queues: HashtagQueue[] = [];
    for (const { item: plan } of batch) {
      if (plan.hashtag === queues.at(-1)?.hashtag) continue;
      const queue = this.queueOf(plan);
      queues.push(queue);
      queue.inFlight++;
      this.turns.delete(queue);
      if (queue.waiting.length > 0) this.turns.add(queue);
    }
    if (shared) this.sharedBatches++;
    const refused = await this.send(queues[0], batch, queues.length > 1);
    if (refused.length > 0) {
      const sendOwn = (queue: HashtagQueue) => {
        const own = refused.filter(({ item }) => item.hashtag === queue.hashtag);
        return own.length > 0 ? [this.send(queue, own, false)] : [];
      };
      await Promise.all(queues.flatMap(sendOwn));
    }
    if (shared) this.sharedBatches--;
    for (const queue of queues) queue.inFlight--;
    if (this.waitingPlans > 0) this.batcher.schedule();
  }

  /**
   * Sends plans, on a lane of `queue`, until each has an outcome. If one's guard fails, the others are
   * sent again. Returns the plans of a `mixed` batch that Redis refused, which must go by hashtag.
   */
  private async send(
    queue: HashtagQueue,
    batched: QueuedPlan[],
    mixed: boolean,
  ): Promise<QueuedPlan[]> {
    const { timeout, spansHashtags } = this.connection;
    let lane = queue.idleLanes.pop();
    if (!lane) this.lanes.add((lane = this.createLane(queue.hashtag)));
    // A long queue is no reason to time out while its server keeps answering.
    let since = Math.max(
      batched[0].queuedAt,
      spansHashtags ? this.lastResultAt : queue.lastResultAt,
    );
    let pending = batched;
    let outsideMulti = false;
    while (pending.length > 0) {
      const timeoutAt = timeoutEnd(since, timeout);
      if (timeoutAt - since > 2 * timeout) {
        pending = pending.filter((queued) => !failClockGuard(queued));
        if (pending.length === 0) break;
      }
      try {
        if (monotonicNow() >= timeoutAt) throw BatchError.timedOut();
        const batch = new Batch(pending.map(({ item }) => item));
        let result: BatchResult;
        try {
          result = await lane.send(batch, timeoutAt, outsideMulti);
        } catch (error) {
          if (!this.retryWhenFull || pending.every(({ item }) => item.frees)) throw error;
          const sendAgain = () => lane.send(batch, monotonicNow() + timeout, false);
          result = await this.retryWhenFull(error, sendAgain);
        }
        const outcomes = batch.outcomes(result);
        since = queue.lastResultAt = this.lastResultAt = monotonicNow();
        pending = pending.filter(({ resolve }, i) => !outcomes[i] || resolve(outcomes[i]));
      } catch (error) {
        const notRun = error instanceof BatchError && !error.mayHaveRun;
        if (notRun && mixed && this.connection.mustSplit(error.cause)) break;
        // A stall used up the batch's time before it could run, so it goes again with a later cut-off.
        if (notRun && isTransient(error.cause) && timeoutEnd(since, timeout) > timeoutAt) continue;
        // Out of memory, Redis refuses MULTI but still runs a script that starts with a removal.
        outsideMulti = error instanceof BatchError && error.outOfMemory && !outsideMulti;
        pending = pending.filter(({ item: plan, reject }) => {
          if (outsideMulti && plan.frees) return true;
          reject(error instanceof BatchError ? error.errorFor(plan) : error);
          return false;
        });
      }
    }
    queue.idleLanes.push(lane);
    if (lane.holdsCopies) this.scheduleRetirement();
    return pending;
  }
}
