import { Pending } from './pending';
import { nextTick } from './timers';

/** The one per-tick batcher. It hands over together all the items that were added in one tick. */
export class TickBatcher<Item> {
  private items: Item[] = [];
  private scheduled = false;

  constructor(private readonly onBatch: (items: Item[]) => void) {}

  add(item: Item): void {
    this.items.push(item);
    this.schedule();
  }

  /** Has a batch follow this tick, even an empty one. */
  schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    nextTick(this.flush);
  }

  private readonly flush = (): void => {
    const { items } = this;
    this.items = [];
    this.scheduled = false;
    this.onBatch(items);
  };
}

/**
 * Has the callers of one tick share one run of `ask`. They share it only until it starts, so no
 * answer is older than its caller.
 */
export function oncePerTick<T>(ask: () => Promise<T>): () => Promise<T> {
  const batcher = new TickBatcher<Pending<undefined, T>>((callers) => {
    ask().then(
      (answer) => callers.forEach(({ resolve }) => resolve(answer)),
      (error) => callers.forEach(({ reject }) => reject(error)),
    );
  });
  return () =>
    new Promise((resolve, reject) => batcher.add(new Pending(undefined, resolve, reject)));
}
