import { onAbort } from '../../common/abort';
import { ConnectionError } from '../../common/errors';
import { checkArgument, type Rule } from '../../common/options';
import { clearTimeout, monotonicNow, setTimeout } from '../../common/timers';
import type { Context } from '../../engine/context';
import { checkOptionNames } from '../../query/parse';
import type { Definition } from './definition';

/** How long a call may wait for someone else. */
export interface WaitOptions {
  /** Milliseconds to wait; 0 tries once. */
  timeout?: number | undefined;
  /** Ends the wait: the call rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** The longest delay that a timer takes. */
export const MAX_DELAY = 2 ** 31 - 1;
export const WAIT_OPTIONS = ['timeout', 'signal'];

const TIMEOUT: Rule = [(ms) => typeof ms === 'number' && ms >= 0, 'milliseconds, 0 or more'];
const SIGNAL: Rule = [
  (signal) => typeof (signal as AbortSignal | null)?.throwIfAborted === 'function',
  'an AbortSignal',
];

/** The error for a wait that `close` ended. */
export function storeClosing({ label }: Definition): ConnectionError {
  return new ConnectionError(`The store is closing, which ends this call on ${label}.`);
}

/** One call's wait, which its timeout, its signal or the store's closing ends. */
export class Wait {
  /** The store has begun to close. */
  closing = false;
  private readonly context: Context;
  private readonly deadline: number;
  private readonly signal: AbortSignal | undefined;
  private resume: (() => void) | undefined;

  /** Make it in the tick in which the operation passed the gate, and call `end` afterwards. */
  constructor(
    { context, label }: Definition,
    options: WaitOptions,
    defaultTimeout: number,
    allowed = WAIT_OPTIONS,
  ) {
    const { timeout = defaultTimeout, signal } = checkOptionNames(label, options, allowed);
    this.deadline = monotonicNow() + (checkArgument(label, 'timeout', timeout, TIMEOUT) as number);
    if (signal !== undefined)
      this.signal = checkArgument(label, 'signal', signal as AbortSignal, SIGNAL);
    this.signal?.throwIfAborted();
    this.context = context;
    context.beforeClose.add(this.interrupt);
  }

  /** Its caller no longer wants, or can no longer use, what it waited for. */
  get cancelled(): boolean {
    return this.closing || this.signal?.aborted === true;
  }

  /** Resolves when the store begins to close. It takes the place of a pause. */
  closed(): Promise<void> {
    return new Promise((resolve) => (this.closing ? resolve() : (this.resume = resolve)));
  }

  /** Whether there is no more waiting to do. It throws the reason of an aborted signal. */
  over(): boolean {
    this.signal?.throwIfAborted();
    return this.closing || monotonicNow() >= this.deadline;
  }

  /** Sleeps until it is woken, or for at most this long. False if the store closes meanwhile. */
  async pause(milliseconds = MAX_DELAY): Promise<boolean> {
    const left = Math.ceil(this.deadline - monotonicNow());
    const timer = setTimeout(this.wake, Math.max(Math.min(milliseconds, left), 0));
    const forget = this.signal && onAbort(this.signal, this.wake);
    await new Promise<void>((resolve) => (this.resume = resolve));
    clearTimeout(timer);
    forget?.();
    this.signal?.throwIfAborted();
    return !this.closing;
  }

  /** Pauses before asking again: for a random time that grows with each attempt. */
  poll(attempt: number): Promise<boolean> {
    return this.pause(Math.min(2 ** attempt, 64) * (0.5 + Math.random()));
  }

  readonly wake = (): void => this.resume?.();

  end(): void {
    this.context.beforeClose.delete(this.interrupt);
  }

  private readonly interrupt = (): void => {
    this.closing = true;
    this.wake();
  };
}

/** The waits for each key, in the order in which they came. */
export class Waiters {
  private readonly byKey = new Map<string, Set<Wait>>();

  has(key: string): boolean {
    return this.byKey.has(key);
  }

  /** Keeps a wait in line for as long as it pauses. */
  async during<T>(key: string, wait: Wait, pause: () => Promise<T>): Promise<T> {
    let waits = this.byKey.get(key);
    if (!waits) this.byKey.set(key, (waits = new Set()));
    waits.add(wait);
    try {
      return await pause();
    } finally {
      this.leave(key, wait);
    }
  }

  wakeFirst(key: string): void {
    const [first] = this.byKey.get(key) ?? [];
    if (!first) return;
    this.leave(key, first);
    first.wake();
  }

  private leave(key: string, wait: Wait): void {
    const waits = this.byKey.get(key);
    if (waits?.delete(wait) && waits.size === 0) this.byKey.delete(key);
  }
}
