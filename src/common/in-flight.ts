/** Counts the operations in progress, so that they can finish before their owner ends. */
export class Gate {
  private running = 0;
  private closed = false;
  private drained: (() => void) | undefined;

  constructor(private readonly refusal: () => Error) {}

  /** Starts an operation. Call `leave` when it ends, however it ends. */
  enter(): void {
    if (this.closed) throw this.refusal();
    this.running++;
  }

  leave(): void {
    if (--this.running === 0) this.drained?.();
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
    return new Promise((resolve) => {
      if (this.running === 0) resolve();
      else this.drained = resolve;
    });
  }
}
