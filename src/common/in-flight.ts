export type CallRunner = Pick<InFlight, 'run'>;

/** Counts the operations in flight, so that they can finish before their owner closes. */
export class InFlight {
  protected count = 0;
  protected closed = false;
  private onDrained: (() => void) | undefined;

  constructor(private readonly closedError: () => Error) {}

  get closing(): boolean {
    return this.closed;
  }

  /** Starts an operation. Call `leave` when it ends, however it ends. */
  enter(): void {
    if (this.closed) throw this.closedError();
    this.count++;
  }

  leave(): void {
    if (--this.count === 0) this.onDrained?.();
  }

  async run<T>(operation: () => Promise<T>): Promise<T> {
    this.enter();
    try {
      return await operation();
    } finally {
      this.leave();
    }
  }

  /** Refuses new operations, and resolves when the others have ended. */
  close(): Promise<void> {
    this.closed = true;
    return this.idle();
  }

  /** Resolves when no operation is in flight. Only one caller may wait at a time. */
  protected idle(): Promise<void> {
    return new Promise((resolve) => {
      if (this.count === 0) resolve();
      else this.onDrained = resolve;
    });
  }
}
