import { TickBatcher } from '../../common/tick-batcher';
import { MAX_ARGUMENTS } from '../../engine/commit/call';
import type { Context } from '../../engine/context';
import { ambientBuffer } from '../../engine/transaction/ambient';
import type { StreamEntry } from './entries';

/** The acknowledgements of one tick go to Redis together. */
export class Acks {
  private open: { entries: StreamEntry[]; sent: Promise<void> } | undefined;
  private lastSent: Promise<unknown> = Promise.resolve();
  private readonly ticks = new TickBatcher<() => void>((starts) => {
    this.open = undefined;
    for (const start of starts) start();
  });

  constructor(
    private readonly context: Context,
    private readonly send: (entries: readonly StreamEntry[]) => Promise<void>,
  ) {}

  /**
   * Without `wait` it resolves at once, so that a handler can go on to the rest of its batch; an ack
   * that then fails only has its event delivered again. Inside a transaction the ack follows the
   * commit, so that the event is delivered again if the transaction fails.
   */
  async add(entry: StreamEntry, wait: boolean): Promise<void> {
    const buffer = ambientBuffer(this.context);
    if (buffer) {
      // The commit stands even if this fails. The transaction keeps the store open for it.
      buffer.afterCommit.push(() => this.send([entry]).catch(() => undefined));
      return;
    }
    if (!this.open || this.open.entries.length === MAX_ARGUMENTS) this.open = this.begin();
    this.open.entries.push(entry);
    if (wait) await this.open.sent;
  }

  /** Resolves when the acks so far have been answered, or have failed. */
  sent(): Promise<unknown> {
    return this.lastSent;
  }

  private begin() {
    const { inFlight } = this.context;
    inFlight.enter();
    const entries: StreamEntry[] = [];
    const sent = new Promise<void>((start) => this.ticks.add(start))
      .then(() => this.send(entries))
      .finally(() => inFlight.leave());
    this.lastSent = sent.catch(() => undefined);
    return { entries, sent };
  }
}
