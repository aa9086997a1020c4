import { ConnectionError, CorruptRecordError, KeywrightError } from '../common/errors';
import { backoff } from '../common/retry';
import { clearInterval, monotonicNow, setInterval } from '../common/timers';
import { replyCode, type Argument, type Driver } from './driver';
import { fakeTicksHint } from './real-ticks';
import type { Script } from './script';

/** Replies that mean that the command did not run, and may on another try. */
const PASSING = new Set([
  ...['MOVED', 'ASK', 'TRYAGAIN', 'CLUSTERDOWN', 'READONLY', 'MASTERDOWN'],
  ...['LOADING', 'BUSY', 'NOREPLICAS', 'EXECABORT'],
]);

/** How often a command that has no answer yet looks at the connection and the deadline. */
const WATCH_MS = 100;

/** Whether an error is a lost connection or a passing state of the server. */
export function isTransient(error: unknown): boolean {
  if (error instanceof KeywrightError) return false;
  const code = replyCode(error);
  return code === undefined || PASSING.has(code);
}

/** Why Redis did not run a command, in words that hold no key or value. */
export function failureReason(error: unknown): string {
  const code = replyCode(error);
  if (code === 'OOM') return 'it is out of memory; delete records or raise maxmemory';
  if (code === 'NOPERM') return "its ACL denies a command or key; allow the store's prefix";
  if (code !== undefined) return `it replied ${code}`;
  const redirect = /TRYAGAIN|CLUSTERDOWN/.exec((error as Error).message);
  if (redirect) return `it replied ${redirect[0]}`;
  return `it was out of reach until policy.timeout passed${fakeTicksHint()}`;
}

class Waiting {
  constructor(
    readonly deadline: number,
    /** It may wait past its deadline while commands ahead of it are being answered. */
    readonly patient: boolean,
    readonly generation: unknown,
    readonly reject: (error: Error) => void,
  ) {}
}

/** A connection whose commands have deadlines, and whose reads are tried again. */
export class Connection {
  private readonly waiting = new Set<Waiting>();
  private watcher: NodeJS.Timeout | undefined;
  private closed = false;
  /** The deadline of the command that was answered last, which tells its place in the line. */
  private answered = Infinity;
  /** That deadline as the watcher last saw it, and when it first did. */
  private progress = { deadline: Infinity, seenAt: 0 };

  constructor(
    readonly driver: Driver,
    /** Milliseconds for which a read is tried. */
    readonly timeout: number,
  ) {}

  /** Throws unless a command would go out now, so that none waits in the client's own queue. */
  assertReady(): void {
    const state = this.closed ? 'ended' : this.driver.state();
    if (state === 'ended') throw new ConnectionError('The connection to Redis is closed.');
    if (state !== 'ready') throw new Error('not connected');
  }

  /** Gives up on `reply` at `deadline`, or when its connection is replaced. */
  watch<T>(reply: Promise<T>, deadline: number, patient = false): Promise<T> {
    return new Promise((resolve, reject) => {
      const entry = new Waiting(deadline, patient, this.driver.generation(), reject);
      this.waiting.add(entry);
      this.watcher ??= setInterval(() => this.expire(), WATCH_MS).unref();
      reply.then(
        (value) => {
          this.waiting.delete(entry);
          this.answered = deadline;
          resolve(value);
        },
        (error: Error) => {
          this.waiting.delete(entry);
          reject(error);
        },
      );
    });
  }

  /** Waits before another try after a passing error. False if there is no time for one. */
  async recover(error: unknown, attempt: number, deadline: number): Promise<boolean> {
    if (monotonicNow() >= deadline) return false;
    const code = replyCode(error);
    if (code === 'READONLY' || code === 'MOVED' || (!code && this.driver.cluster)) {
      this.driver.reroute();
    }
    await backoff(attempt + 2, 200);
    return monotonicNow() < deadline;
  }

  /** Sends a command that is safe to repeat. Give its name in lower case. */
  call(command: string, args: Argument[], binary = false): Promise<unknown> {
    return this.repeat(() => this.driver.call(command, args, binary));
  }

  /** Sends such a command several times together, on one hashtag. Its strings come as text. */
  callEach(command: string, argLists: Argument[][]): Promise<unknown[]> {
    return this.repeat(() => this.driver.callEach(command, argLists)) as Promise<unknown[]>;
  }

  /** Runs a script that is safe to repeat. */
  evaluate(script: Script, args: Argument[], binary: boolean): Promise<unknown> {
    const send = (command: string, all: Argument[]) => this.driver.call(command, all, binary);
    return this.repeat(() => script.run(args, send));
  }

  /** One link for each primary, for commands that have no key. */
  primaries(): Connection[] {
    if (!this.driver.cluster) return [this];
    return this.driver.primaries().map((driver) => new Connection(driver, this.timeout));
  }

  close(): void {
    this.closed = true;
    this.driver.close();
    this.expire();
  }

  private async repeat(send: () => Promise<unknown>): Promise<unknown> {
    const deadline = monotonicNow() + this.timeout;
    for (let attempt = 1; ; attempt++) {
      try {
        this.assertReady();
        return await this.watch(send(), deadline, true);
      } catch (cause) {
        if (cause instanceof KeywrightError) throw cause;
        if (replyCode(cause) === 'WRONGTYPE') throw wrongType(undefined, cause);
        if (isTransient(cause) && (await this.recover(cause, attempt, deadline))) continue;
        throw new ConnectionError(`Redis did not answer a read: ${failureReason(cause)}.`, {
          cause,
        });
      }
    }
  }

  private expire(): void {
    const now = monotonicNow();
    const generation = this.driver.generation();
    if (this.answered !== this.progress.deadline)
      this.progress = { deadline: this.answered, seenAt: now };
    const moving = now - this.progress.seenAt < this.timeout;
    for (const entry of this.waiting) {
      const queued = entry.patient && moving && this.answered <= entry.deadline;
      if (this.closed || (now >= entry.deadline && !queued) || generation !== entry.generation) {
        this.waiting.delete(entry);
        entry.reject(new Error('no answer'));
      }
    }
    if (this.waiting.size > 0) return;
    clearInterval(this.watcher);
    this.watcher = undefined;
  }
}

/** The error for a key that holds another Redis type than Keywright put there. */
export function wrongType(key: string | undefined, cause?: unknown): CorruptRecordError {
  return new CorruptRecordError(
    'A key holds another Redis type than Keywright keeps there (see `key`); remove it, and for an index run check({ repair: true }).',
    { key, cause },
  );
}
