import { Pending } from './pending';
import { monotonicNow } from './timers';
import { overdue } from './connection-failure';

/** Enough to keep every lane full. */
const IN_FLIGHT = 1024;

/**
 * Bounds the writes to a partition that are planned and not yet answered. A split refuses every plan
 * that names the old page, so a burst that was planned all at once would be planned again at each.
 */
export class Admission {
  private inFlight = 0;
  /** Each holds the time when it came. The next is the last of `leaving`. */
  private arriving: Pending<number, void>[] = [];
  private leaving: Pending<number, void>[] = [];

  constructor(private readonly timeout: number) {}

  /** Undefined if the write may start now. Once it may, call `leave` however it ends. */
  enter(): Promise<void> | undefined {
    if (this.inFlight < IN_FLIGHT) return void this.inFlight++;
    return new Promise((resolve, reject) => {
      this.arriving.push(new Pending<number, void>(monotonicNow(), resolve, reject));
    });
  }

  /** Passes a write's place on, given its error if it failed. */
  leave(error: unknown): void {
    for (let next; (next = this.next());) {
      const refusal = overdue(error, next.item, this.timeout);
      if (!refusal) return next.resolve();
      next.reject(refusal);
    }
    this.inFlight--;
  }

  private next(): Pending<number, void> | undefined {
    if (this.leaving.length === 0 && this.arriving.length > 0) {
      this.leaving = this.arriving.reverse();
      this.arriving = [];
    }
    return this.leaving.pop();
  }
}
