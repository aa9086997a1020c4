import { ValidationError } from '../../common/errors';
import { InFlight } from '../../common/in-flight';
import { nextLoopTurn, nextTick } from '../../common/timers';

/** The calls of one run of a transaction's function, those that it did not await too. */
export class TransactionCalls extends InFlight {
  private ended = false;
  private readonly lateFailures: unknown[] = [];

  constructor() {
    super(
      () => new ValidationError('The transaction has ended; await its calls inside its function.'),
    );
  }

  override async run<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await super.run(call);
    } catch (error) {
      if (this.ended) this.lateFailures.push(error);
      throw error;
    }
  }

  /** Waits for the calls that outlive the function. It cannot have handled their errors. */
  async end(): Promise<void> {
    this.ended = true;
    if (this.count === 0) return this.close();
    await this.close();
    await nextLoopTurn(); // for the calls that those lead to, which are refused
    if (this.lateFailures.length > 0) throw this.lateFailures[0];
  }

  /** Waits for the calls of a function that threw, and refuses those that they lead to. */
  async abandon(): Promise<void> {
    await this.close();
    await new Promise((resolve) => nextTick(resolve));
  }
}
