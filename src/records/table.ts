import type { Context } from '../engine/context';
import { ConflictError, SchemaError } from '../common/errors';
import { ID_INDEX } from '../indexes/kinds/ordered';
import { WHOLE } from '../indexes/btree/btree';
import type { EntityModel } from '../schema/build/entities';
import { reconcile, sameStored } from '../schema/reconcile';
import type { EntitySchema } from '../schema/types';
import { Catalog, type CatalogEntry, type Cataloged } from './catalog/catalog';
import { isClosed, isPaused, pausedError } from './catalog/conversion';
import { formatOf } from './catalog/format-version';
import { Layout, type LayoutOwner } from './layout';
import { aheadProblems, isBehind } from './catalog/schema-version';
import { StaleSchema } from '../engine/stale';

/** One entity of one store: its class, kept in step with the schema that Redis holds. */
export class Table {
  /** Set by `open`, and replaced whenever the stored schema changes. */
  layout!: Layout;
  /** Called when records with deadlines are met. */
  onExpiring: () => void = () => undefined;
  assertUnheld: LayoutOwner['assertUnheld'];
  /** Whether the class has ever matched the stored schema. */
  matched = false;
  private readonly catalog: Catalog;
  /** What of the class may be stored: all when it opens, and after that its fields, or nothing. */
  private stores: 'all' | 'fields' | 'nothing' = 'all';
  /** It has no class, and takes whatever is stored for one. */
  private mirrors = false;
  private refreshing: Promise<void> | undefined;

  constructor(
    readonly context: Context,
    /** The schema of this process's class. */
    public declared: EntitySchema,
    /** Without one, records are plain objects. */
    readonly model?: EntityModel,
  ) {
    this.catalog = new Catalog(context);
  }

  /** What makes the class unsafe for the stored data. It changes nothing. */
  async problems(): Promise<string[]> {
    const entry = await this.catalog.read(this.declared.name);
    if (!entry) return [];
    const against = (schema: EntitySchema, version?: number) => [
      ...aheadProblems(this.declared, version),
      ...reconcile(schema, this.declared).problems,
    ];
    const next = isPaused(entry.conversion) ? entry.conversion : undefined;
    if (next && against(next.target, next.version).length === 0) return [];
    return against(entry.schema, entry.version);
  }

  /**
   * Stores the class's safe changes to the schema, and takes up the result. If it throws a
   * `SchemaError`, so does each operation until the cause has passed.
   */
  async open(): Promise<void> {
    const entry = await this.adopt();
    if (entry.rebuilding || entry.conversion || this.layout.behind) return;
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
    await this.adopt();
  }

  /** Takes up the stored schema as it is. */
  async follow(): Promise<void> {
    this.stores = 'nothing';
    await this.adopt();
  }

  /** As `follow`, and no later change of the stored schema makes it unfit. */
  mirror(): Promise<void> {
    this.mirrors = true;
    return this.follow();
  }

  /** Stores a change to the entry that a layout was made from, and gives the layout that follows. */
  async amend({ entry }: Layout, change: Partial<CatalogEntry>): Promise<Layout> {
    const next = await this.catalog.publish(entry, { ...entry, ...change });
    await this.adopt();
    if (this.layout.epoch !== next?.epoch) throw new StaleSchema();
    return this.layout;
  }

  /** Takes up the stored schema, unless `stale` has been replaced already. */
  async refresh(stale: Layout): Promise<void> {
    if (this.layout !== stale) return;
    await (this.refreshing ??= this.adopt()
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
    await Promise.all(this.layout?.shards.map((shard) => shard.settle()) ?? []);
  }

  private async adopt(): Promise<Cataloged> {
    const { catalog } = this;
    const { name, schemaVersion } = this.declared;
    for (;;) {
      const entry = await catalog.current(name);
      if (entry && this.mirrors) this.declared = { ...entry.schema, schemaVersion: entry.version };
      // A class that is behind only reads, and must not bring back what a newer one removed.
      const stores = isBehind(this.declared, entry?.version) ? 'nothing' : this.stores;
      // Once it is open, indexes, events and rules are as stored: what was dropped or redefined stays so.
      const following = entry && stores !== 'all';
      const declared = following
        ? { ...this.declared, indexes: [], events: undefined, relations: undefined }
        : this.declared;
      const { schema, problems } = reconcile(entry?.schema ?? declared, declared);
      if (entry) problems.unshift(...aheadProblems(this.declared, entry.version));
      const paused = isPaused(entry?.conversion);
      if (problems.length > 0) this.refuse(paused ? pausedError(name) : new SchemaError(problems));
      const changed = !entry || (stores !== 'nothing' && !sameStored(entry.schema, schema));
      if (isClosed(entry?.conversion) || (paused && changed)) this.refuse(pausedError(name));
      if (changed) {
        await catalog.publish(entry, { ...(entry ?? { version: schemaVersion }), schema });
        continue;
      }
      if (entry.epoch !== this.layout?.epoch) {
        this.layout = new Layout(this.context, schema, entry, this);
      }
      this.matched = true;
      if (this.stores === 'all') this.stores = 'fields';
      return entry;
    }
  }

  /** A table that has no layout gets one whose epoch is never stored, so each use comes back here. */
  private refuse(error: SchemaError): never {
    const { context, declared: schema } = this;
    const entry = { schema, version: schema.schemaVersion, epoch: 0, text: '' };
    this.layout ??= new Layout(context, schema, { ...entry, format: formatOf(entry) }, this);
    throw error;
  }
}
