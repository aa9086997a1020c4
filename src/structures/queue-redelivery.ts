import type { Rule, Rules } from '../common/options';
import { toMilliseconds } from '../common/ttl';
import { keyExists, type Operand, type Predicate } from '../engine/commit/call';
import { listOf } from '../redis/replies';
import { LIST_TYPE, SORTED_SET_TYPE } from './core/collection';
import { SECONDS } from './core/options';
import type { RawValue } from './core/values';
import type { Watcher } from './core/watcher';
import type { StructureWrite } from './core/write';
import { DeadLetters } from './queue-dead-letters';
import { STEP_SIZE, type MessageDelivery, type QueueStorage } from './queue-storage';
import { countEntry, delayedToken, isDelayed } from './queue-tokens';

export interface RedeliveryOptions {
  /** How many deliveries may fail before a message is a dead letter. The default is 20. */
  maxReceiveCount?: number | undefined;
  /**
   * Seconds that a message waits after its first failure; each further failure doubles them. By
   * default it comes again at once, and then after 1, 2, 4… seconds.
   */
  backoff?: number | undefined;
  /** The most seconds that the backoff grows to. The default is 900, or `backoff` if that is more. */
  maxBackoff?: number | undefined;
}

export const DELAY: Rule = [(value) => value === 0 || SECONDS[0](value), `0 or ${SECONDS[1]}`];

export const REDELIVERY_RULES: Rules<RedeliveryOptions> = {
  maxReceiveCount: [
    (value) => value === Infinity || (Number.isSafeInteger(value) && (value as number) > 0),
    'a whole number from 1, or Infinity',
  ],
  backoff: DELAY,
  maxBackoff: SECONDS,
};

/** The seconds that a message waits after this many failed deliveries. */
export function backoffAfter(failures: number, options: RedeliveryOptions): number {
  const { backoff, maxBackoff = Math.max(900, backoff ?? 0) } = options;
  if (backoff === 0 || (backoff === undefined && failures === 1)) return 0;
  return Math.min((backoff ?? 0.5) * 2 ** (failures - 1), maxBackoff);
}

/** A delivery that has ended with no acknowledgement, or a delay that has ended. */
interface Ended {
  readonly delivery: MessageDelivery;
  /** Null if the message has gone. */
  readonly raw: RawValue | null;
  /** When it was due, if that is why it ended. */
  readonly dueAt?: number;
}

/** Decides what becomes of a failed message of one id: it returns, waits, or is a dead letter. */
export class Redelivery {
  private returning: Promise<void> | undefined;

  constructor(
    readonly storage: QueueStorage,
    private readonly options: RedeliveryOptions,
    private readonly watcher: Watcher,
  ) {}

  /** Ends a delivery as a failure. False if it had ended already. */
  async release(delivery: MessageDelivery, raw: RawValue, delay?: number): Promise<boolean> {
    const write = this.startWrite().add({ name: 'EXISTS', key: delivery.key, reply: true });
    const delayMs = this.addFailure(write, { delivery, raw }, delay);
    const released = (await this.commit(write, [delivery])) > 0;
    if (released && delayMs > 0) this.watcher.wakeAfter(this.storage.key, delayMs);
    return released;
  }

  /** Puts back a message that no consumer has seen, so the delivery does not count. */
  async undoTake(delivery: MessageDelivery, raw: RawValue): Promise<void> {
    const write = this.startWrite();
    this.addReturn(write, { delivery, raw }, delivery.receiveCount - 1);
    await write.commit();
  }

  /** Deals with every message whose `ackWithin` or delay has passed. Concurrent calls share one run. */
  readonly returnDue = (): Promise<void> =>
    (this.returning ??= this.returnInSteps().finally(() => (this.returning = undefined)));

  private async returnInSteps(): Promise<void> {
    for (let more = true; more;) {
      const due = await this.readDue();
      if (due.length === 0) return;
      more = due.length === STEP_SIZE;
      const write = this.startWrite().addEffort(due.length);
      for (const ended of due) {
        const { token, receiveCount } = ended.delivery;
        if (isDelayed(token)) this.addReturn(write, ended, receiveCount);
        // A delay runs from when the message was due, so it may have passed too.
        else if (this.addFailure(write, ended) > 0) more = true;
      }
      await this.commit(
        write,
        due.map(({ delivery }) => delivery),
      );
    }
  }

  /** The messages that were due last come first, so that the earliest ends at the front. */
  private async readDue(): Promise<Ended[]> {
    const { storage } = this;
    const now = { fromNow: 0 };
    const [reply] = await storage
      .allowWhenFull(storage.write(storage.taken))
      .guardKey(SORTED_SET_TYPE)
      .runForReply('ZREVRANGEBYSCORE', [now, '0', 'WITHSCORES', 'LIMIT', '0', String(STEP_SIZE)])
      .commit();
    const words = listOf<Buffer>(reply).map(String);
    const due: Promise<Ended>[] = [];
    for (let at = 0; at < words.length; at += 2) {
      const delivery = storage.delivery(words[at]);
      const dueAt = Number(words[at + 1]);
      const read = storage.readMessage(delivery.key);
      due.push(read.then((raw) => ({ delivery, dueAt, raw })));
    }
    return Promise.all(due);
  }

  /** Adds the commands for a failed delivery, and gives the milliseconds that the message waits. */
  private addFailure(write: StructureWrite, ended: Ended, delay?: number): number {
    const { storage } = this;
    const { delivery, dueAt } = ended;
    const seconds = delay ?? backoffAfter(delivery.receiveCount, this.options);
    const delayMs = seconds === 0 ? 0 : toMilliseconds(seconds);
    const last = this.isLast(delivery);
    if (delayMs === 0 && !last) {
      this.addReturn(write, ended, delivery.receiveCount);
      return 0;
    }
    const { token, key } = storage.delivery(delayedToken(delivery.token));
    const when = this.unchanged(ended);
    write
      .guardKey(LIST_TYPE, 0, delivery.key)
      .add({ name: 'LMOVE', key: delivery.key, args: [{ key }, 'LEFT', 'LEFT'], when });
    storage.countMove(write, 'others', keyExists(key, 1));
    // If the dead letters have no room, the message stays in its key and is delayed instead.
    if (last) new DeadLetters(storage).addMove(write, key, delivery.token);
    const time: Operand = dueAt === undefined ? { fromNow: delayMs } : String(dueAt + delayMs);
    const sets = [storage.taken, storage.delayed];
    for (const set of sets) {
      write.add({ name: 'ZADD', key: set, args: ['NX', time, token], when: keyExists(key, 1) });
    }
    this.addForget(write, delivery, [storage.taken]);
    storage.extendTtl(write, [key, ...sets], delayMs);
    return delayMs;
  }

  /** Adds the commands that move a message to the front of the queue. */
  private addReturn(write: StructureWrite, ended: Ended, receiveCount: number): void {
    const { storage } = this;
    const { delivery, raw } = ended;
    if (raw !== null) {
      const when = this.unchanged(ended);
      const entry = countEntry(raw, receiveCount);
      storage.countMove(write, 'returns', when);
      write
        .guardKey(LIST_TYPE, 0, delivery.key)
        .add({ name: 'LPUSH', key: storage.receiveCounts, args: [entry], when })
        .add({
          name: 'LMOVE',
          key: delivery.key,
          args: [{ key: storage.key }, 'LEFT', 'LEFT'],
          when,
        });
      storage.restartTtl(write);
    }
    this.addForget(write, delivery, [storage.taken, storage.delayed]);
  }

  /** Adds the commands that remove a token, if its key no longer holds the message. */
  private addForget(write: StructureWrite, { key, token }: MessageDelivery, sets: string[]): void {
    const when = keyExists(key, 0);
    for (const set of sets) write.add({ name: 'ZREM', key: set, args: [token], when });
  }

  /** Passes unless the message was acknowledged, moved or, if it was due, renewed since. */
  private unchanged({ delivery, dueAt }: Ended): Predicate {
    const { storage } = this;
    if (dueAt === undefined) return storage.held(delivery);
    const read = { name: 'ZSCORE', key: storage.taken, args: [delivery.token] };
    return { read, min: dueAt, max: dueAt };
  }

  private isLast({ receiveCount }: MessageDelivery): boolean {
    return receiveCount >= (this.options.maxReceiveCount ?? 20);
  }

  private startWrite(): StructureWrite {
    const { storage } = this;
    return storage
      .allowWhenFull(storage.write())
      .guardKey(LIST_TYPE)
      .guardKey(LIST_TYPE, 0, storage.receiveCounts)
      .guardKey(SORTED_SET_TYPE, 0, storage.taken)
      .guardKey(SORTED_SET_TYPE, 0, storage.delayed);
  }

  /** Commits a write that ends these deliveries. Each new dead letter clears away the expired ones. */
  private async commit(write: StructureWrite, deliveries: MessageDelivery[]): Promise<number> {
    const { storage } = this;
    const sum = await storage.clearMoves(write).commitAndSum();
    if (storage.definition.ttlMs !== undefined && deliveries.some((one) => this.isLast(one))) {
      await new DeadLetters(storage).prune().catch(() => undefined); // the next one tries again
    }
    return sum;
  }
}
