import { isDeepStrictEqual } from 'node:util';
import { ConflictError, SchemaError } from '../../common/errors';
import { StaleSchema } from '../../engine/stale';
import { standInName } from '../../indexes/stand-in';
import { Catalog, type CatalogEntry, type StoredEntry } from '../../records/catalog/catalog';
import { isClosed, settled, type Conversion } from '../../records/catalog/conversion';
import type { Table } from '../../records/table';
import { reconcile, sameStored } from '../../schema/reconcile';
import type { IndexSchema } from '../../schema/types';
import { buildIndexes, clearBookmarks } from './build';
import { clear, copy, discard, install, workingLayout } from './convert';
import { drain, indexLevels, unlink } from './drain';
import { Journal } from './journal';
import { planMigration, type MigrationPlan } from './plan';
import { rehearse } from './rehearse';
import { withoutUnusedRelations } from './relations';
import { Rewriter } from './rewriter';
import type { MigrateOptions, MigrationStep, Transform } from './types';
import { assertExpected, assertReachable } from './versions';

/**
 * The migration of one entity. All its state is in the stored schema: each turn reads that, does the
 * work that it calls for, and stores the next. Every write is guarded on the schema's epoch, so a
 * process that another has overtaken can do no harm, and there is no lock to be left behind.
 */
export class Migration {
  readonly journal: Journal;
  private readonly catalog: Catalog;
  private steps: MigrationStep[] | undefined;
  /** It met records that stop a conversion, or was told to give one up. */
  private givenUp = false;
  /** It has been through every record for the indexes that are being built. */
  private built = false;
  /** It has made its copy. A running class may store a dropped field again, which calls for no other. */
  private copied = false;
  /** It has stored what opening a store does not: `ttl`, bounds, names of properties and the like. */
  private described = false;

  constructor(
    private readonly table: Table,
    private readonly transforms: readonly Transform[],
    private readonly options: MigrateOptions,
  ) {
    this.catalog = new Catalog(table.context);
    this.journal = new Journal(table.declared.name, options.onProgress);
  }

  /** Refuses transforms that do not end at the class's version. It changes nothing. */
  async checkVersions(): Promise<void> {
    const { declared } = this.table;
    if (this.options.abort) return;
    assertExpected(declared, this.transforms);
    const entry = await this.catalog.read(declared.name);
    if (entry && !entry.conversion) assertReachable(declared, this.transforms, entry.version);
  }

  async run(): Promise<MigrationStep[]> {
    const { table, options, journal } = this;
    const { name } = table.declared;
    for (let turn = 0; turn < table.context.policy.maxAttempts + 20; turn++) {
      try {
        const entry = await this.catalog.current(name);
        if (!entry) await table.open();
        if (!entry || !(await this.turn(entry))) continue;
        const matches = !this.givenUp && !this.steps!.some((step) => this.keepsOldIndex(step));
        if (!options.dryRun && matches) await table.refresh(table.layout);
        return this.steps!.map((step) => ({ ...step, status: this.statusOf(step) }));
      } catch (error) {
        if (!(error instanceof StaleSchema)) throw error;
        if (!this.givenUp && !this.built) journal.reset();
      }
    }
    throw new ConflictError(`The stored schema of ${name} keeps changing; migrate again.`);
  }

  /** Whether a step would redefine a unique index, and the new definition could not be built. */
  private keepsOldIndex({ action, subject }: MigrationStep): boolean {
    return action.endsWith('-index') && this.journal.blocked.has(standInName(subject));
  }

  private statusOf(step: MigrationStep): MigrationStep['status'] {
    const { status, action, subject } = step;
    if (status === 'kept') return status;
    const stopped =
      (this.givenUp && action !== 'drop-relation') ||
      this.keepsOldIndex(step) ||
      (action === 'build-index' && this.journal.blocked.has(subject));
    return stopped && action !== 'abort' ? 'blocked' : this.options.dryRun ? 'planned' : 'done';
  }

  /** Whether there is no more to do. */
  private async turn(entry: StoredEntry): Promise<boolean> {
    const { table, options, journal } = this;
    const { conversion } = entry;
    if (options.abort) return this.abort(entry);
    // From the moment that the old records start to go, the only way is forward.
    const closed = isClosed(conversion);
    const base = { ...entry, ...settled(entry) };
    if (!conversion || conversion.phase === 'copy') {
      assertReachable(table.declared, this.transforms, entry.version);
    }
    const plan = planMigration(base, table.declared, this.transforms, {
      indexes: options.drop === true,
      fields: options.drop === true && !this.copied,
    });
    this.steps ??= closed ? [this.step('convert', 'unfinished')] : plan.steps;
    if (options.dryRun) {
      if (!closed) await rehearse(table.context, entry, plan, journal);
      this.givenUp = plan.rewrite !== undefined && !journal.clean;
      return true;
    }
    if (conversion && conversion.phase !== 'copy') return this.finish(entry, conversion);
    if (this.givenUp) return true;
    // A class that once matched is the older one, and must not undo what a newer one did.
    const unsafe = table.matched ? reconcile(entry.schema, table.declared).problems : [];
    if (unsafe.length > 0) throw new SchemaError(unsafe);
    const isNew = ({ action, subject }: MigrationStep) =>
      !this.steps!.some((step) => step.action === action && step.subject === subject);
    this.steps.push(...plan.steps.filter(isNew));
    if (conversion) return this.copy(entry, conversion, plan);
    const untied =
      options.drop && (await withoutUnusedRelations(this.catalog, entry.schema, table.declared));
    if (untied) return this.advance(entry, { schema: untied });
    if (!plan.rewrite) return this.alignIndexes(entry, plan);
    const { target, version } = plan.rewrite;
    return this.advance(entry, { conversion: { phase: 'copy', target, version } });
  }

  private async abort(entry: StoredEntry): Promise<boolean> {
    const { conversion, schema } = entry;
    this.givenUp = true;
    this.steps ??= conversion ? [this.step('abort', 'conversion')] : [];
    if (isClosed(conversion)) {
      throw new SchemaError(
        `The conversion of ${schema.name} has begun to replace the old records, so it cannot be given up; run store.migrate() to finish it.`,
      );
    }
    if (!conversion || this.options.dryRun) return true;
    if (conversion.phase === 'discard') return this.finish(entry, conversion);
    return this.advance(entry, { conversion: { ...conversion, phase: 'discard' } });
  }

  private async copy(entry: StoredEntry, conversion: Conversion, { rewrite }: MigrationPlan) {
    const { table, journal } = this;
    if (rewrite?.version !== conversion.version || !sameStored(rewrite.target, conversion.target)) {
      throw new SchemaError(
        `Another conversion of ${entry.schema.name} is under way; let it finish, or if it was stopped, run it again with the same classes and options, or give it up with store.migrate({ abort: true }).`,
      );
    }
    const given = { conversion: { ...conversion, phase: 'discard' as const } };
    try {
      await copy(entry, new Rewriter(table.context, entry, rewrite, journal), journal);
    } catch (error) {
      // Writers should not stay paused by a process that is still there to let them go on.
      if (!(error instanceof StaleSchema)) await this.rollBack(entry, given).catch(() => undefined);
      throw error;
    }
    if (journal.clean) {
      await this.advance(entry, { conversion: { ...conversion, phase: 'clear' } });
      this.copied = true;
      return false;
    }
    await this.advance(entry, given);
    this.givenUp = true;
    return false;
  }

  private async rollBack(entry: StoredEntry, given: Partial<CatalogEntry>): Promise<void> {
    await this.advance(entry, given);
    const next = await this.catalog.current(entry.schema.name);
    if (next?.conversion?.phase === 'discard') await this.finish(next, next.conversion);
  }

  /** Does one of the phases that need neither classes nor transforms. */
  private async finish(entry: StoredEntry, conversion: Conversion): Promise<false> {
    const { context } = this.table;
    const { phase, target: schema, version } = conversion;
    if (phase === 'clear') {
      await clear(context, entry, this.journal);
      return this.advance(entry, { conversion: { ...conversion, phase: 'install' } });
    }
    if (phase === 'discard') {
      await discard(context, entry, this.journal);
      return this.advance(entry, { conversion: undefined });
    }
    await install(context, entry, this.journal);
    return this.advance(entry, { schema, version, conversion: undefined, rebuilding: undefined });
  }

  private async alignIndexes(
    entry: StoredEntry,
    { drops, indexes }: MigrationPlan,
  ): Promise<boolean> {
    const { table, journal } = this;
    const stored = entry.schema.indexes;
    const layout = workingLayout(table.context, entry, entry.schema);
    const { schema } = reconcile(entry.schema, { ...table.declared, indexes: [] });
    const store = (next: readonly IndexSchema[]) => {
      const left = entry.rebuilding?.filter((name) => !drops.includes(name));
      const rebuilding = left?.length ? left : undefined;
      return this.advance(entry, { schema: { ...schema, indexes: next }, rebuilding });
    };
    const inState = (state: IndexSchema['state'], which: (index: IndexSchema) => boolean) =>
      stored.map((index) => (which(index) ? { ...index, state } : index));

    const isLeaving = ({ name }: IndexSchema) => drops.includes(name);
    const leaving = stored.filter(isLeaving);
    if (leaving.some(({ state }) => state !== 'dropping'))
      return store(inState('dropping', isLeaving));
    if (leaving.length > 0) {
      await drain(layout, leaving.flatMap(indexLevels), unlink, (done) =>
        journal.tell('drop', done),
      );
    }
    if (leaving.length > 0 || indexes.length > stored.length) return store(indexes);

    const isComplete = ({ name, state }: IndexSchema) =>
      state === 'building' && !journal.blocked.has(name);
    if (!stored.some(isComplete)) {
      if (this.steps!.some(({ action }) => action === 'build-index')) await clearBookmarks(layout);
      const same = isDeepStrictEqual(JSON.parse(JSON.stringify(schema)), entry.schema);
      if (same || this.described || !table.model) return true;
      await store(stored);
      this.described = true;
      return false;
    }
    if (entry.rebuilding) {
      throw new SchemaError(
        `Indexes of ${entry.schema.name} are being repaired; migrate when check({ repair: true }) has finished.`,
      );
    }
    await buildIndexes(layout, journal);
    if (stored.some(isComplete)) await store(inState('ready', isComplete));
    this.built = true;
    return false;
  }

  private async advance(entry: StoredEntry, change: Partial<CatalogEntry>): Promise<false> {
    if (!(await this.catalog.publish(entry, { ...entry, ...change }))) throw new StaleSchema();
    return false;
  }

  private step(action: MigrationStep['action'], subject: string): MigrationStep {
    return { entity: this.table.declared.name, action, subject, status: 'planned' };
  }
}
