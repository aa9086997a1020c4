/** The entries that a consumer has fetched and not yet given to its handler. */
import { clearTimeout, monotonicNow, setTimeout } from '../../common/timers';
import { sizeOf, type StreamEntry } from './entries';
import type { GroupStream } from './group-stream';

const MAX_ENTRIES = 256;
const MAX_BYTES = 1 << 20;
const MAX_HOLD_MS = 100;

/** Milliseconds for which an entry may wait in a batch. */
export function holdLimit(claimAfter: number): number {
  return Math.min(MAX_HOLD_MS, Math.ceil(claimAfter / 4));
}

/** It gives back what the handler has not reached in time, so that other consumers get it. */
export class Batch {
  private readonly fetchedAt = monotonicNow();
  private readonly hold: number;
  private readonly timer: NodeJS.Timeout | undefined;
  private taken = 0;
  private bytes = 0;
  private handledIn = 0;
  private givingBack: Promise<void> | undefined;

  constructor(
    private readonly stream: GroupStream,
    private readonly entries: StreamEntry[],
    private readonly claimAfter: number,
  ) {
    this.hold = holdLimit(claimAfter);
    if (entries.length === 0) return;
    this.timer = setTimeout(this.giveBack, this.hold).unref();
    stream.table.context.afterDrain.add(this.close);
  }

  get isEmpty(): boolean {
    return this.taken === this.entries.length;
  }

  take(): StreamEntry | undefined {
    // A handler that never yields to the event loop keeps the timer from firing.
    if (this.taken > 0 && this.age > this.hold) this.giveBack();
    if (this.isEmpty) return undefined;
    const entry = this.entries[this.taken++];
    this.bytes += sizeOf(entry);
    return entry;
  }

  /** Gives back what is left, and waits until Redis has that and the acks so far. */
  readonly close = async (): Promise<void> => {
    this.handledIn = this.age;
    clearTimeout(this.timer);
    this.giveBack();
    await Promise.all([this.givingBack, this.stream.acks.sent()]);
    this.stream.table.context.afterDrain.delete(this.close);
  };

  /** How many entries to fetch next: what the handler would get through in half the hold limit. */
  nextSize(size: number): number {
    if (this.taken === 0) return size;
    const byPace = (this.taken * this.hold) / 2 / this.handledIn;
    const byBytes = (this.taken * MAX_BYTES) / this.bytes;
    return Math.max(1, Math.floor(Math.min(size * 4, byPace, byBytes, MAX_ENTRIES)));
  }

  private get age(): number {
    return monotonicNow() - this.fetchedAt;
  }

  private readonly giveBack = (): void => {
    const rest = this.entries.splice(this.taken);
    if (rest.length === 0) return;
    this.stream.hasMore = true;
    // After a longer stall they are overdue anyway, and another consumer may have them.
    if (this.age < this.claimAfter + this.hold) this.givingBack = this.stream.giveBack(rest);
  };
}
