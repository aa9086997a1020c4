/** A server's time as last heard, carried forward. It runs a little behind, never ahead. */
export class ServerClock {
  /** Until the first reply, the local clock stands in. */
  private offset = Date.now() - performance.now();

  /** Milliseconds on the server at a reading of `performance.now()`. */
  at(local: number): number {
    return Math.floor(local + this.offset);
  }

  now(): number {
    return this.at(performance.now());
  }

  heard(serverTime: number): void {
    this.offset = serverTime - performance.now();
  }
}
