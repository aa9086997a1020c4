import type { Context } from '../context';
import { ConflictError, SchemaError } from '../errors';
import { ID_INDEX } from '../indexes/index-codec';
import { WHOLE } from '../indexes/ordered-index';
import type { EntityModel } from '../schema/build';
import { reconcile, sameStored } from '../schema/reconcile';
import type { EntitySchema } from '../schema/types';
import { Catalog, type CatalogEntry, type Cataloged } from './catalog';
import { Layout } from './layout';
import { StaleSchema } from './stale';

/** One entity of one store: its class, kept in step with the schema that Redis holds. */
export class Table {
  /** Set by `open`, and replaced whenever the stored schema changes. */
  layout!: Layout;
  /** Called when records with deadlines are met. */
  onExpiring: () => void = () => undefined;
  private readonly catalog: Catalog;
  private refreshing: Promise<void> | undefined;

  constructor(
    readonly context: Context,
    /** The schema of this process's class. */
    readonly declared: EntitySchema,
    /** Without one, records are plain objects. */
    readonly model?: EntityModel,
  ) {
    this.catalog = new Catalog(context);
  }

  /** What makes the class unsafe for the stored data. It changes nothing. */
  async problems(): Promise<string[]> {
    const entry = await this.catalog.read(this.declared.name);
    return entry ? reconcile(entry.schema, this.declared).problems : [];
  }

  /** Stores the class's safe changes to the schema, and takes up the result. */
  async open(): Promise<void> {
    const entry = await this.adopt(true);
    if (!entry.schema.indexes.some((index) => index.state === 'building')) return;
    // Every writer keeps the new indexes by now, so with no records they are complete.
    const empty = await this.attempt(async (layout) => {
      const firsts = layout.shards.map((shard) => shard.index(ID_INDEX).read([WHOLE], false, 1));
      return (await Promise.all(firsts)).flat().length === 0;
    });
    if (!empty) return;
    const indexes = entry.schema.indexes.map((index) =>
      index.state === 'building' ? { ...index, state: 'ready' as const } : index,
    );
    await this.catalog.publish(entry, { ...entry, schema: { ...entry.schema, indexes } });
    await this.adopt(false);
  }

  /** Takes up the stored schema as it is. */
  async follow(): Promise<void> {
    await this.adopt(false);
  }

  /** Stores a change to the entry that a layout was made from, and gives the layout that follows. */
  async amend({ entry }: Layout, change: Partial<CatalogEntry>): Promise<Layout> {
    const next = await this.catalog.publish(entry, { ...entry, ...change });
    await this.adopt(false);
    if (this.layout.epoch !== next?.epoch) throw new StaleSchema();
    return this.layout;
  }

  /** Takes up the stored schema, unless `stale` has been replaced already. */
  async refresh(stale: Layout): Promise<void> {
    if (this.layout !== stale) return;
    await (this.refreshing ??= this.adopt(false)
      .then(() => undefined)
      .finally(() => (this.refreshing = undefined)));
  }

  /** Runs an operation, and again if the stored schema changed under it. */
  async attempt<T>(operation: (layout: Layout) => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const { layout } = this;
      try {
        return await operation(layout);
      } catch (error) {
        if (!(error instanceof StaleSchema)) throw error;
        if (attempt >= this.context.policy.maxAttempts) {
          throw new ConflictError(`The stored schema of ${layout.schema.name} keeps changing.`);
        }
        await this.refresh(layout);
      }
    }
  }

  /** Finishes the upkeep of the indexes. */
  async settle(): Promise<void> {
    await Promise.all(this.layout.shards.map((shard) => shard.settle()));
  }

  private async adopt(publishChanges: boolean): Promise<Cataloged> {
    const { catalog, declared } = this;
    for (let highest = 0; ;) {
      let entry = await catalog.read(declared.name);
      const { schema, problems } = reconcile(entry?.schema ?? declared, declared);
      if (problems.length > 0) throw new SchemaError(problems);
      if (!entry || (publishChanges && !sameStored(entry.schema, schema))) {
        entry = await catalog.publish(entry, { ...entry, schema });
      } else if (entry.epoch < highest) {
        // A partition is ahead of the schema: Redis lost the write that raised it.
        entry = await catalog.publish(entry, entry, highest);
      }
      if (!entry) continue;
      highest = await catalog.spread(entry);
      if (highest > entry.epoch) continue;
      if (entry.epoch !== this.layout?.epoch) this.replaceLayout(schema, entry);
      return entry;
    }
  }

  private replaceLayout(schema: EntitySchema, entry: Cataloged): void {
    // An index that was dropped stays so, even though the class still declares it.
    const stored = new Set(entry.schema.indexes.map((index) => index.name));
    const indexes = schema.indexes.filter((index) => stored.has(index.name));
    this.layout = new Layout(this.context, { ...schema, indexes }, entry, this.model, () =>
      this.onExpiring(),
    );
  }
}
