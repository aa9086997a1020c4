import { randomBytes } from 'node:crypto';
import { markOutOfMemory } from '../../common/connection-failure';
import { ConnectionError, KeywrightError, UnknownOutcomeError } from '../../common/errors';
import { monotonicNow } from '../../common/timers';
import { failureReason, isTransient, type Connection } from '../../redis/connection';
import { replyCode, type Argument, type Transacted } from '../../redis/driver';
import { absentKey, receiptsKey } from '../keys/keyspace';
import type { Batch, BatchResult } from './batch';
import { commitScript } from './commit-script';
import type { Plan } from './plan';
import type { ServerClock } from './server-clock';

/** The longest that one WAIT holds up the shared connection. */
const REPLICA_WAIT_MS = 100;
/** Where the cut-off is among a script's arguments, counted from its last key. */
const CUTOFF = 3;

type Reply = [now: number, failures?: number[], replies?: unknown[], sizes?: number[]];

/** A batch that got no result. */
export class Undelivered extends Error {
  constructor(
    cause: unknown,
    /** It may have run. */
    readonly uncertain: boolean,
  ) {
    super('undelivered', { cause });
  }

  /** For a batch whose time ran out while it waited for a lane. */
  static timedOut(): Undelivered {
    return new Undelivered(new Error('timed out in the queue'), false);
  }

  get outOfMemory(): boolean {
    return !this.uncertain && replyCode(this.cause) === 'OOM';
  }

  /** The error for the caller of one of its plans. */
  errorFor(plan: Plan): Error {
    const { cause } = this;
    if (!this.uncertain && cause instanceof KeywrightError) return cause;
    const reason = cause instanceof Unreplicated ? cause.message : failureReason(cause);
    if (this.uncertain) {
      return new UnknownOutcomeError(
        `Redis did not confirm a write, which may have applied: ${reason}. Read the records in \`ids\` before trying again.`,
        plan.ids,
        { cause },
      );
    }
    const message = `Redis did not take a write, and nothing was written: ${reason}.`;
    const error = new ConnectionError(message, { cause });
    return this.outOfMemory ? markOutOfMemory(error) : error;
  }
}

class Unreplicated extends Error {
  override message = 'fewer replicas than policy.replicas acknowledged it';
}

/**
 * Carries one batch at a time to one hashtag. Each batch has a rising number that the script keeps
 * with its result as the lane's receipt, so a batch can be sent until it is answered.
 */
export class Lane {
  private readonly id = randomBytes(9).toString('base64url');
  private readonly receipts: string;
  /**
   * On a Cluster, a key that never exists. While a slot moves, Redis stops a script halfway if it
   * uses a key that it has just removed; a missing key makes Redis refuse the script before it starts.
   */
  private readonly absent: string[];
  private number = 0;
  /** Until this local time, a copy of one of its batches may still be on its way. */
  private strayUntil = 0;

  constructor(
    private readonly connection: Connection,
    hashtag: string,
    private readonly clock: ServerClock,
    private readonly replicas: number,
  ) {
    this.receipts = receiptsKey(hashtag, this.id);
    this.absent = connection.driver.cluster ? [absentKey(hashtag)] : [];
  }

  /** Sends a batch until it has a result, or throws `Undelivered`. */
  async deliver(batch: Batch, timeoutAt: number, outsideMulti: boolean): Promise<BatchResult> {
    const { connection, clock } = this;
    const keyCount = 1 + batch.keys.length + this.absent.length;
    const args: Argument[] = ['', String(keyCount), this.receipts].concat(
      batch.keys,
      this.absent,
      [this.id, String(++this.number), '', batch.json],
      batch.values as string[],
    );
    const cutoffAt = keyCount + 1 + CUTOFF;
    let uncertain = false;
    let onlyAsk = false;
    let unreplicated: Unreplicated | undefined;
    for (let attempt = 1; ; attempt++) {
      const generation = connection.driver.generation();
      let sent = false;
      try {
        connection.assertReady();
        // With a cut-off of 0 the script can only give a receipt, which a full Redis allows.
        args[cutoffAt] = onlyAsk ? '0' : String(clock.at(timeoutAt));
        sent = true;
        const send = outsideMulti || onlyAsk ? this.sendAlone : this.sendInMulti;
        const { reply, replicas } = await connection.watch(commitScript.run(args, send), timeoutAt);
        const [now, failures, replies = [], sizes] = reply as Reply;
        clock.sync(Number(now));
        if (generation !== connection.driver.generation()) this.strayUntil = timeoutAt;
        sent = false;
        if (!failures) throw new Error('the batch came after its cut-off');
        if (failures.length > 0 || replicas >= this.replicas || outsideMulti) {
          return { failures, replies, sizes };
        }
        uncertain = true;
        throw (unreplicated = new Unreplicated());
      } catch (error) {
        if (sent && (generation !== connection.driver.generation() || !provesUnrun(error))) {
          uncertain = true;
          this.strayUntil = timeoutAt;
        }
        onlyAsk = uncertain && replyCode(error) === 'OOM';
        const again = onlyAsk || isTransient(error);
        if (!again || !(await connection.recover(error, attempt, timeoutAt))) {
          throw new Undelivered(unreplicated ?? error, uncertain);
        }
      }
    }
  }

  /** Removes the receipt, unless a stray copy of a batch still needs it. Others sweep the rest. */
  async close(): Promise<void> {
    const { connection } = this;
    if (this.number === 0 || monotonicNow() < this.strayUntil) return;
    if (connection.driver.state() !== 'ready') return;
    const removal = connection.driver.transact('hdel', [this.receipts, this.id]);
    await connection.watch(removal, monotonicNow() + 1000).catch(() => undefined);
  }

  private readonly sendInMulti = (command: string, args: Argument[]): Promise<Transacted> => {
    const { replicas } = this;
    const wait = replicas > 0 ? { replicas, timeout: REPLICA_WAIT_MS } : undefined;
    return this.connection.driver.transact(command, args, wait);
  };

  private readonly sendAlone = async (command: string, args: Argument[]): Promise<Transacted> => {
    return { reply: await this.connection.driver.call(command, args, true), replicas: 0 };
  };
}

/** Whether an error shows that the script wrote nothing: Redis refused it, and it did not fail. */
function provesUnrun(error: unknown): boolean {
  const code = replyCode(error);
  if (code === undefined) return false;
  if (isTransient(error) || code === 'OOM' || code === 'MISCONF') return true;
  return !/script/i.test((error as Error).message);
}
