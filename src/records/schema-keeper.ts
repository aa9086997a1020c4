import { reportReset } from '../common/tracing';
import type { Context } from '../engine/context';
import { StaleSchema } from '../engine/stale';
import { WHOLE } from '../indexes/btree/btree';
import { ID_INDEX } from '../indexes/kinds/id';
import type { EntityModel } from '../schema/model';
import type { EntitySchema } from '../schema/types';
import { Catalog, type StoredEntry } from './catalog/catalog';
import { isPaused } from './catalog/conversion';
import { descendsFrom } from './catalog/history';
import { hasLaterDeclaration, redeclared } from './catalog/restoration';
import { Layout } from './layout';
import { SchemaRestorer } from './schema-restorer';

function ignoreStale(error: unknown): undefined {
  if (!(error instanceof StaleSchema)) throw error;
}

/** Remembers an entity's stored schema, and notices when Redis has lost it. */
export class SchemaKeeper {
  /** The newest entry that every partition was seen to have. */
  private known: StoredEntry | undefined;
  /** The known entry whose loss has been reported. */
  private reported: StoredEntry | undefined;
  /** Compared with epochs, which follow the same clock. */
  private readonly openedAt = Date.now();
  private readonly catalog: Catalog;
  private readonly restorer: SchemaRestorer;

  constructor(
    private readonly context: Context,
    private readonly owner: { readonly declared: EntitySchema; readonly model?: EntityModel },
  ) {
    this.catalog = new Catalog(context);
    this.restorer = new SchemaRestorer(context);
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
      if (intact && !this.wasOverruled(entry, known)) return this.advance(known, entry);
      if (!entry) await this.restorer.recreate(known);
      const restored = entry && (await this.restore(entry, known, intact).catch(ignoreStale));
      if (restored) return restored;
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
      ignoreStale(error);
      return true;
    }
    await this.catalog.publish(entry, { ...entry, unconverted: undefined });
    return true;
  }

  private advance(from: StoredEntry, to: StoredEntry): StoredEntry {
    if (this.known === from) this.known = to;
    return to;
  }

  /** Opening a store declares its class anew, even if a snapshot left nothing to store at the time. */
  private withClass(known: StoredEntry, time = this.openedAt): StoredEntry {
    return this.owner.model ? redeclared(known, this.owner.declared, time) : known;
  }

  /** Whether another store, in restoring the entry, repeated a drop from before this one opened. */
  private wasOverruled(entry: StoredEntry, known: StoredEntry): boolean {
    // A drop since the last reset is no repeat, whatever the clock of the process that made it.
    if (entry.resetAt === undefined) return false;
    const own = this.withClass(known, Math.min(this.openedAt, entry.resetAt));
    return hasLaterDeclaration(own, entry, this.owner.declared);
  }

  /**
   * Restores all of the known entry if the records allow it, and otherwise what the class declares.
   * Gives the entry to go on with, or undefined if it must be read again.
   */
  private async restore(
    entry: StoredEntry,
    known: StoredEntry,
    intact: boolean,
  ): Promise<StoredEntry | undefined> {
    if (isPaused(entry.conversion)) return entry;
    const lost = this.withClass(known);
    if (!intact && (await this.restorer.restoreEntry(entry, lost))) return undefined;
    const next = await this.restorer.restoreClass(entry, lost, this.owner.declared);
    return next ? this.advance(known, next) : entry;
  }
}
