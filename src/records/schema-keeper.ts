import { reportReset } from '../common/tracing';
import type { Context } from '../engine/context';
import { StaleSchema } from '../engine/stale';
import { WHOLE } from '../indexes/btree/btree';
import { ID_INDEX } from '../indexes/kinds/id';
import { reconcile } from '../schema/reconcile';
import type { EntitySchema } from '../schema/types';
import { Catalog, type StoredEntry } from './catalog/catalog';
import { effectiveSchema, isPaused } from './catalog/conversion';
import { descendsFrom, mayFollow } from './catalog/history';
import { mergeLost, withRebuiltIndexes } from './catalog/restoration';
import { readEdgeIds } from './ids/id-walk';
import { Layout } from './layout';

/** A schema's fields and settings merged into the stored ones; undefined if records would not fit. */
function fitted(stored: EntitySchema, schema: EntitySchema): EntitySchema | undefined {
  const merged = reconcile(stored, { ...schema, indexes: [] });
  return merged.problems.length === 0 ? merged.schema : undefined;
}

function retryIfStale(error: unknown): true {
  if (error instanceof StaleSchema) return true;
  throw error;
}

/** Remembers an entity's stored schema, and stores it again if Redis loses it. */
export class SchemaKeeper {
  /** The newest entry that every partition was seen to have. */
  private known: StoredEntry | undefined;
  /** The known entry whose loss has been reported. */
  private reported: StoredEntry | undefined;
  private readonly catalog: Catalog;

  constructor(
    private readonly context: Context,
    private readonly owner: { readonly declared: EntitySchema },
  ) {
    this.catalog = new Catalog(context);
  }

  /** Whether Redis has lost a conversion of the records, which only a migration can make again. */
  awaitsMigration(entry: StoredEntry): boolean {
    return this.known !== undefined && !descendsFrom(entry, this.known);
  }

  /** Starts to keep an entry, once the class has matched it. */
  keep(entry: StoredEntry): void {
    this.known ??= entry;
  }

  /** As `Catalog.current`, after restoring what Redis has lost. */
  async current(): Promise<StoredEntry | undefined> {
    const { catalog } = this;
    const { name } = this.owner.declared;
    for (let attempt = 1; ; attempt++) {
      const { known } = this;
      const entry = await catalog.current(name, known?.epoch);
      const placement = known?.schema ?? this.owner.declared;
      if (!entry && (await catalog.restoreFromCopy(placement, known?.epoch ?? 0))) {
        reportReset('schema', name);
        await catalog.awaitRetry(attempt, name);
        continue;
      }
      if (!known) return entry;
      const intact = entry !== undefined && descendsFrom(entry, known);
      if ((!intact || (entry.resetAt ?? 0) > known.epoch) && this.reported !== known) {
        this.reported = known;
        reportReset('schema', name);
      }
      if (intact) {
        if (this.known === known) this.known = entry;
        return entry;
      }
      if (!entry) await this.recreate(known);
      else if (!(await this.merge(entry, known).catch(retryIfStale))) return entry;
      await catalog.awaitRetry(attempt, name);
    }
  }

  /** Takes an entry's `unconverted` partitions into use again, unless one of them has records. */
  async acceptUnconverted(entry: StoredEntry): Promise<boolean> {
    const { partitions } = new Layout(this.context, entry.schema, entry);
    const reads = partitions.all
      .filter(({ number }) => entry.unconverted?.includes(number))
      .map((partition) => partition.tree(ID_INDEX).read([WHOLE], false, 1));
    try {
      if ((await Promise.all(reads)).flat().length > 0) return false;
    } catch (error) {
      return retryIfStale(error);
    }
    await this.catalog.publish(entry, { ...entry, unconverted: undefined });
    return true;
  }

  /** Stores a lost entry where there is none. On a Cluster its records may have survived. */
  private async recreate(lost: StoredEntry): Promise<void> {
    const epochs = await this.catalog.partitionEpochs(lost.schema);
    if (epochs.some((epoch) => epoch > 0)) {
      const unchanged = epochs.every((epoch) => epoch === lost.epoch);
      const content = unchanged ? lost : { ...lost, ...withRebuiltIndexes(lost) };
      await this.catalog.restore(undefined, content, { lost, epochs });
      return;
    }
    // With no records, a conversion has nothing left to do and every index is complete.
    const { schema, version } = effectiveSchema(lost);
    const indexes = schema.indexes
      .filter(({ state }) => state !== 'dropping')
      .map((index) => ({ ...index, state: 'ready' as const }));
    const content = { schema: { ...schema, indexes }, version: version || undefined };
    await this.catalog.restore(undefined, content, { lost });
  }

  /** Merges a lost entry into the stored one. False if nothing can be restored for now. */
  private async merge(entry: StoredEntry, known: StoredEntry): Promise<boolean> {
    if (isPaused(entry.conversion)) return false;
    const { catalog } = this;
    const lost = { ...known, ...effectiveSchema(known) };
    const { version = 0 } = entry;
    const both = fitted(entry.schema, lost.schema);
    const isNewer =
      lost.version > version || (lost.version === version && mayFollow(lost, entry.epoch));
    // Partitions that still had the lost entry's epoch hold records of that entry.
    const survived = entry.foundEpochs?.includes(lost.epoch) === true;
    const fits = survived || (both && lost.version === version);
    const fence = !fits && isNewer ? await this.fenceIfEmpty(entry, lost) : undefined;
    if (fits || fence) {
      const content = {
        ...entry,
        ...mergeLost(entry, lost, both ?? lost.schema),
        ...(survived && { convertedAt: lost.convertedAt }),
        version: lost.version || undefined,
      };
      const epochs = survived ? entry.foundEpochs : undefined;
      await catalog.restore(entry, content, { lost, epochs, after: fence });
      return true;
    }
    // The records are in another form than the lost entry's, so only a class that fits them goes on.
    const { declared } = this.owner;
    const { schemaVersion = 0 } = declared;
    const own = fitted(entry.schema, declared);
    if (schemaVersion > version || !own) return false;
    // A class that is behind must not bring back what a newer one removed.
    const next =
      schemaVersion < version
        ? entry
        : await catalog.restore(entry, { ...entry, ...mergeLost(entry, lost, own, declared) }, {});
    if (!next) return true;
    await catalog.raisePartitions(next);
    this.known = next;
    return true;
  }

  /**
   * If the entity has no records, raises its partitions above `entry`, and gives their epoch. A writer
   * must then replace the entry first, so the entity is empty for as long as `entry` is stored.
   */
  private async fenceIfEmpty(entry: StoredEntry, lost: StoredEntry): Promise<number | undefined> {
    const isEmpty = async (epoch: number) => {
      const layout = new Layout(this.context, entry.schema, { ...entry, epoch });
      return (await readEdgeIds(layout, false)).length === 0;
    };
    if (entry.rebuilding || !(await isEmpty(entry.epoch))) return undefined;
    const epoch = Math.max(entry.epoch + 1, lost.epoch + 1, Date.now());
    await this.catalog.raisePartitions({ ...entry, epoch });
    if (await isEmpty(epoch)) return epoch;
    throw new StaleSchema();
  }
}
