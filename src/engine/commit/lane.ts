import { randomBytes } from 'node:crypto';
import { ConnectionError, KeywrightError, UnknownOutcomeError } from '../../common/errors';
import { replyCode, type Argument, type Transacted } from '../../redis/driver';
import { failureReason, isPassing, type Link } from '../../redis/connection';
import { monotonicNow } from '../../common/timers';
import type { Batch, Verdict } from './batch';
import { commitScript } from './commit-script';
import type { Plan } from './plan';
import type { ServerClock } from './server-clock';

/** The longest that one WAIT holds up the shared connection. */
const REPLICA_WAIT_MS = 100;
/** Where the cut-off is among a script's arguments, counted from its last key. */
const CUTOFF = 3;

type Reply = [now: number, failures?: number[], replies?: unknown[], sizes?: number[]];

/** A batch that got no verdict. */
export class Undelivered extends Error {
  constructor(
    cause: unknown,
    /** It may have run. */
    readonly uncertain: boolean,
  ) {
    super('undelivered', { cause });
  }

  get outOfMemory(): boolean {
    return !this.uncertain && replyCode(this.cause) === 'OOM';
  }

  /** The error for the caller of one of its plans. */
  errorFor(plan: Plan): Error {
    const { cause } = this;
    if (!this.uncertain && cause instanceof KeywrightError) return cause;
    const reason = cause instanceof Unreplicated ? cause.message : failureReason(cause);
    return this.uncertain
      ? new UnknownOutcomeError(
          `Redis did not confirm a write, which may have applied: ${reason}. Read the records in \`ids\` before trying again.`,
          plan.ids,
          { cause },
        )
      : new ConnectionError(`Redis did not take a write, and nothing was written: ${reason}.`, {
          cause,
        });
  }
}

class Unreplicated extends Error {
  override message = 'fewer replicas than policy.replicas acknowledged it';
}

/**
 * Carries one batch at a time to one hashtag. Each batch has a rising number that the script keeps
 * with its verdict as the lane's receipt, so a batch can be sent until it is answered.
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
    private readonly link: Link,
    slot: string,
    private readonly clock: ServerClock,
    private readonly replicas: number,
  ) {
    this.receipts = `${slot}meta:receipts:${this.id.charCodeAt(0) % 16}`;
    this.absent = link.driver.cluster ? [`${slot}meta:none`] : [];
  }

  /** Sends a batch until it has a verdict, or throws `Undelivered`. */
  async deliver(batch: Batch, deadline: number, outsideMulti: boolean): Promise<Verdict> {
    const { link, clock } = this;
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
      const generation = link.driver.generation();
      let sent = false;
      try {
        link.assertReady();
        // With a cut-off of 0 the script can only give a receipt, which a full Redis allows.
        args[cutoffAt] = onlyAsk ? '0' : String(clock.at(deadline));
        sent = true;
        const send = outsideMulti || onlyAsk ? this.sendAlone : this.sendInMulti;
        const { reply, replicas } = await link.watch(commitScript.run(args, send), deadline);
        const [now, failures, replies = [], sizes] = reply as Reply;
        clock.heard(Number(now));
        if (generation !== link.driver.generation()) this.strayUntil = deadline;
        sent = false;
        if (!failures) throw new Error('the batch came after its cut-off');
        if (failures.length > 0 || replicas >= this.replicas || outsideMulti) {
          return { failures, replies, sizes };
        }
        uncertain = true;
        throw (unreplicated = new Unreplicated());
      } catch (error) {
        if (sent && (generation !== link.driver.generation() || !provesUnrun(error))) {
          uncertain = true;
          this.strayUntil = deadline;
        }
        onlyAsk = uncertain && replyCode(error) === 'OOM';
        const again = onlyAsk || isPassing(error);
        if (!again || !(await link.recover(error, attempt, deadline))) {
          throw new Undelivered(unreplicated ?? error, uncertain);
        }
      }
    }
  }

  /** Removes the receipt, unless a stray copy of a batch still needs it. Others sweep the rest. */
  async retire(): Promise<void> {
    const { link } = this;
    if (this.number === 0 || monotonicNow() < this.strayUntil) return;
    if (link.driver.state() !== 'ready') return;
    const removal = link.driver.transact('hdel', [this.receipts, this.id]);
    await link.watch(removal, monotonicNow() + 1000).catch(() => undefined);
  }

  private readonly sendInMulti = (command: string, args: Argument[]): Promise<Transacted> => {
    const { replicas } = this;
    const wait = replicas > 0 ? { replicas, timeout: REPLICA_WAIT_MS } : undefined;
    return this.link.driver.transact(command, args, wait);
  };

  private readonly sendAlone = async (command: string, args: Argument[]): Promise<Transacted> => {
    return { reply: await this.link.driver.call(command, args, true), replicas: 0 };
  };
}

/** Whether an error shows that the script wrote nothing: Redis refused it, and it did not fail. */
function provesUnrun(error: unknown): boolean {
  const code = replyCode(error);
  if (code === undefined) return false;
  if (isPassing(error) || code === 'OOM' || code === 'MISCONF') return true;
  return !/script/i.test((error as Error).message);
}
