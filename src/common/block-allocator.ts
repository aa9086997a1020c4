import { Pending } from './pending';
import { TickBatcher } from './tick-batcher';

type Caller = Pending<undefined, number>;

/** Hands out rising numbers from blocks that it reserves. Callers who wait together share one request. */
export class BlockAllocator {
  /** The numbers after `given`, up to `last`, are reserved and not yet handed out. */
  private given = 0;
  private last = 0;
  private readonly waiting: Caller[] = [];
  private readonly batcher = new TickBatcher<never>(() => void this.serve());

  constructor(
    private readonly blockSize: number,
    /** Reserves the next `count` numbers, and gives the last of them. */
    private readonly reserve: (count: number) => Promise<number>,
  ) {}

  next(): Promise<number> {
    if (this.given < this.last) return Promise.resolve(++this.given);
    return new Promise((resolve, reject) => {
      if (this.waiting.push(new Pending(undefined, resolve, reject)) === 1) this.batcher.schedule();
    });
  }

  /** Gives up the rest of the block. */
  discard(): void {
    this.given = this.last;
  }

  private async serve(): Promise<void> {
    const { waiting, blockSize } = this;
    while (waiting.length > 0) {
      const asked = waiting.length;
      const count = Math.ceil(asked / blockSize) * blockSize;
      try {
        this.last = await this.reserve(count);
        this.given = this.last - count;
        for (const { resolve } of waiting.splice(0, count)) resolve(++this.given);
      } catch (error) {
        for (const { reject } of waiting.splice(0, asked)) reject(error);
      }
    }
  }
}
