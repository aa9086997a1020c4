import type { Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { Tracker } from '../../redis/tracker';
import type { Table } from '../table';
import { RecordCache } from './record-cache';

/** The record caches of one store, which share its tracking connections. */
export class RecordCaches {
  private readonly caches: RecordCache[] = [];
  private readonly tracker: Tracker;

  constructor(private readonly context: Context) {
    this.tracker = new Tracker(context.connection.driver, context.policy.timeout, this.invalidate);
  }

  /** A table's cache, if its class asks for one. */
  create(table: Table): RecordCache | undefined {
    const options = table.model?.cache;
    if (!options) return undefined;
    const cache = new RecordCache(table, this.tracker, options.max);
    this.caches.push(cache);
    return cache;
  }

  /** Call it once the tables have layouts. It throws if the server refuses tracking. */
  async open(): Promise<void> {
    const { caches, context, tracker } = this;
    if (caches.length === 0) return;
    context.committer.onSettled = this.invalidateWritten;
    context.afterDrain.add(() => {
      tracker.close();
      this.invalidate(null);
    });
    await tracker.open(caches.flatMap((cache) => cache.open()));
  }

  private readonly invalidate = (keys: readonly string[] | null): void => {
    for (const cache of this.caches) {
      if (!keys) cache.clear();
      else for (const key of keys) cache.invalidate(key);
    }
  };

  /** A plan that was refused counts too: a cached record may have been its wrong guess. */
  private readonly invalidateWritten = ({ commands }: Plan): void => {
    for (const cache of this.caches) for (const { key } of commands) cache.invalidate(key);
  };
}
