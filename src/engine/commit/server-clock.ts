import { monotonicNow } from '../../common/timers';

/** The milliseconds in a reply to TIME. */
export function millisecondsOf(time: unknown): number {
  const [seconds, micros] = time as string[];
  return Number(seconds) * 1000 + Math.floor(Number(micros) / 1000);
}

/** Estimates a server's time from its last reply. The estimate lags a little, and is never ahead. */
export class ServerClock {
  private offset: number;

  /** Until its server has replied, it follows `initial`, or else the local clock. */
  constructor(initial?: ServerClock) {
    this.offset = initial?.offset ?? Date.now() - monotonicNow();
  }

  /** Milliseconds on the server at a reading of `monotonicNow()`. */
  at(local: number): number {
    return Math.floor(local + this.offset);
  }

  now(): number {
    return this.at(monotonicNow());
  }

  sync(serverTime: number): void {
    this.offset = serverTime - monotonicNow();
  }
}
