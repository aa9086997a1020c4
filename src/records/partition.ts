import type { Committer } from '../engine/commit/committer';
import { readCell, type Guard } from '../engine/commit/plan';
import type { Context } from '../engine/context';
import { OrderedIndex } from '../indexes/btree/btree';
import { LISTPACK_ENTRIES, type IndexHome } from '../indexes/btree/page-maintainer';
import { EntityKeys } from '../engine/keys/entity-keys';
import { Reader } from '../engine/read/reader';
import type { EntitySchema } from '../schema/types';
import { Admission } from '../common/semaphore';
import { StaleSchema, throwStaleSchema } from '../engine/stale';

/** The ordered index of the records that expire, by deadline. */
export const DEADLINE_INDEX = '_ttl';

const FAST_PAGE_ENTRIES = 3500;

/** One partition of an entity, under one version of its schema. */
export class Shard implements IndexHome {
  readonly keys: EntityKeys;
  readonly slot: string;
  readonly reader: Reader;
  readonly committer: Committer;
  readonly admission: Admission;
  readonly pageSize: number;
  readonly compact: boolean;
  /** Every plan starts with it, so that none made under an older schema can run. */
  readonly epochGuard: Guard;
  /** It exists only while some record here has a deadline. */
  readonly deadlinesKey: string;
  /** Stands in for a guard on each new record's note, while nothing here expires. */
  readonly nothingExpires: Guard;
  /** Whether records here are thought to have deadlines. Either answer is safe. */
  expiring = false;
  /** The fence as last read. Changing it stops every writer here that holds a reservation. */
  fence: string | null = null;
  private readonly indexes = new Map<string, OrderedIndex>();

  constructor(
    private readonly context: Context,
    schema: EntitySchema,
    epoch: string,
    readonly partition: number,
    private readonly onExpiring: () => void,
  ) {
    this.keys = new EntityKeys(context.keyspace, schema, partition);
    this.slot = this.keys.slot;
    this.committer = context.committer;
    this.admission = new Admission(context.policy.timeout);
    this.compact = schema.pages === 'compact';
    this.pageSize =
      context.policy.pageSize ?? (this.compact ? LISTPACK_ENTRIES : FAST_PAGE_ENTRIES);
    const key = this.keys.epoch;
    const test = { read: readCell({ key }), equals: epoch };
    this.epochGuard = { kind: 'test', test, remedy: throwStaleSchema };
    this.reader = new Reader(context.link, { key, value: epoch, changed: () => new StaleSchema() });
    this.deadlinesKey = this.keys.index(DEADLINE_INDEX);
    this.nothingExpires = {
      kind: 'test',
      test: { read: { name: 'EXISTS', key: this.deadlinesKey }, min: 0, max: 0 },
      remedy: () => this.markExpiring(),
    };
  }

  index(name: string): OrderedIndex {
    let index = this.indexes.get(name);
    if (!index) {
      index = new OrderedIndex(this.keys.index(name), this, this.context.link.driver);
      this.indexes.set(name, index);
    }
    return index;
  }

  markExpiring(): void {
    this.expiring = true;
    this.onExpiring();
  }

  async settle(): Promise<void> {
    await Promise.all(Array.from(this.indexes.values(), (index) => index.settle()));
  }
}
