import { ValidationError } from '../../common/errors';
import { InFlight, type CallRunner } from '../../common/in-flight';
import { nextTick } from '../../common/timers';

/** Lets the callers of the calls that have just ended go on to their next call. */
const runContinuations = () => new Promise((resolve) => nextTick(resolve));

const endedError = () =>
  new ValidationError('The transaction has ended; await its calls inside its function.');

/** The calls of one run of a transaction's function, those that it did not await too. */
export class TransactionCalls extends InFlight {
  private returned = false;
  /** Errors that came after the function returned, so that it cannot have handled them. */
  private readonly lateFailures: unknown[] = [];

  constructor() {
    super(endedError);
  }

  /** For the calls through `tx`, which only the function itself may start. */
  readonly explicit: CallRunner = {
    run: (call) => this.run(this.returned ? () => Promise.reject(endedError()) : call),
  };

  override async run<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await super.run(call);
    } catch (error) {
      if (this.returned) this.lateFailures.push(error);
      throw error;
    }
  }

  /** Waits for the calls that outlive the function, and those that they lead to. Throws if one fails. */
  async end(): Promise<void> {
    this.returned = true;
    do {
      if (this.count > 0) await this.idle();
      await runContinuations();
      if (this.lateFailures.length > 0) throw this.lateFailures[0];
    } while (this.count > 0);
    this.closed = true;
  }

  /** Waits for the calls of a function that threw, and refuses those that they lead to. */
  async abandon(): Promise<void> {
    await this.close();
    await runContinuations();
  }
}
