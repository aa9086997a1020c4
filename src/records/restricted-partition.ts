import { readCell, type Guard } from '../engine/commit/plan';
import type { Context } from '../engine/context';
import { UnindexedQueryError } from '../common/errors';
import { OrderedIndex } from '../indexes/btree/btree';
import { NO_ARGS, ReadKind } from '../engine/read/reader';
import type { Driver } from '../redis/driver';
import type { CatalogEntry } from './catalog/catalog';
import { isPaused, pausedError } from './catalog/conversion';
import { Shard } from './partition';

/** Throws `StaleSchema` unless a partition's epoch is still the one that it was made under. */
export function confirmEpoch({ reader, keys }: Shard): Promise<unknown> {
  const read = { name: 'EXISTS', keys: [keys.epoch], args: NO_ARGS, kind: ReadKind.plain };
  return reader.sharedText('epoch', () => [read]);
}

/** Throws `StaleSchema` if the reason for a refusal may have passed, and otherwise the refusal. */
export async function refuse(shard: Shard, refusal: Error): Promise<never> {
  await confirmEpoch(shard);
  throw refusal;
}

/** An index that takes writes and gives no answers, as they would be partial. */
class ClosedIndex extends OrderedIndex {
  constructor(
    private readonly shard: Shard,
    private readonly entity: string,
    private readonly name: string,
    driver: Driver,
  ) {
    super(shard.keys.index(name), shard, driver);
  }

  override read(): Promise<never> {
    return this.count();
  }

  override snapshot(): Promise<never> {
    return this.count();
  }

  override survey(): Promise<never> {
    return this.count();
  }

  override count(): Promise<never> {
    const message = `The index ${this.name} of ${this.entity} is being rebuilt; try again when check({ repair: true }) has finished, or run it again if it was stopped.`;
    return refuse(this.shard, new UnindexedQueryError(message));
  }
}

/** A partition whose writes a conversion has paused, or some of whose indexes are being rebuilt. */
export class RestrictedShard extends Shard {
  declare readonly epochGuard: Guard;
  private readonly closed: ReadonlyMap<string, ClosedIndex>;

  constructor(context: Context, entry: CatalogEntry, partition: number, onExpiring: () => void) {
    const { schema, epoch, rebuilding = [], conversion } = entry;
    super(context, schema, String(epoch), partition, onExpiring);
    const { driver } = context.link;
    this.closed = new Map(
      rebuilding.map((name) => [name, new ClosedIndex(this, schema.name, name, driver)]),
    );
    if (!isPaused(conversion)) return;
    const never = { read: readCell({ key: this.keys.epoch }), equals: 'paused' };
    this.epochGuard = {
      kind: 'test',
      test: never,
      remedy: () => refuse(this, pausedError(schema.name)),
    };
  }

  override index(name: string): OrderedIndex {
    return this.closed.get(name) ?? super.index(name);
  }

  override async settle(): Promise<void> {
    await Promise.all([
      super.settle(),
      ...Array.from(this.closed.values(), (index) => index.settle()),
    ]);
  }
}
