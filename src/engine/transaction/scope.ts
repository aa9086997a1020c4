/** What all the runs of one outermost transaction share. It ends after the last of them. */
export class TransactionScope {
  private readonly cleanUps: (() => Promise<void>)[] = [];

  /** Registers what to do when the transaction has ended, committed or not. It must not throw. */
  onEnd(cleanUp: () => Promise<void>): void {
    this.cleanUps.push(cleanUp);
  }

  async end(): Promise<void> {
    for (const cleanUp of this.cleanUps) await cleanUp();
  }
}
