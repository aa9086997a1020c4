import { queueTimeout } from './connection-failure';
import { Fifo } from './fifo';
import { Pending } from './pending';
import { monotonicNow } from './timers';

/** Bounds how many writes run at once. While Redis is out of reach, those that wait time out too. */
export class Semaphore {
  /** Each holds the time at which it began to wait. */
  private readonly waiting = new Fifo<Pending<number, void>>();

  constructor(
    private permits: number,
    private readonly timeout: number,
  ) {}

  /** Undefined if a permit was free. Once the caller has one, it must call `release`. */
  acquire(): Promise<void> | undefined {
    if (this.permits > 0) return void this.permits--;
    return new Promise((resolve, reject) => {
      this.waiting.push(new Pending<number, void>(monotonicNow(), resolve, reject));
    });
  }

  /** Passes a permit on. `error` is why its holder failed, if it did. */
  release(error: unknown): void {
    for (let next; (next = this.waiting.shift());) {
      const timeout = queueTimeout(error, next.item, this.timeout);
      if (!timeout) return next.resolve();
      next.reject(timeout);
    }
    this.permits++;
  }
}
