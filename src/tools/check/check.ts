import { BOOLEAN, checkOptions, FUNCTION } from '../../common/options';
import { removeAt } from '../../engine/commit/location';
import { StaleSchema } from '../../engine/stale';
import { ID_INDEX } from '../../indexes/kinds/id';
import { RelatedTables } from '../../orm/relations/related-tables';
import { walkMembers } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { scanContents } from '../content-scan';
import { orphansAmong } from '../orphans';
import type { Progress } from '../report';
import { CheckPass } from './check-pass';
import { UnorderedChecksum } from './checksum';
import { checkClaims } from './claims';
import { checkMembers } from './members';
import { checkPages } from './pages';
import { checkBatch } from './records';
import { CheckReporter, type CheckReport, type Problem } from './report';

export interface CheckOptions {
  /** Repairs what can be repaired. It never deletes a record. */
  repair?: boolean;
  /** Called after each bounded step. */
  onProgress?: (progress: Progress) => void;
}

/**
 * The check of one entity. It restarts whenever the stored schema changes, which a rebuild causes.
 */
class TableCheck {
  /** The problems that count as repaired once their indexes have been rebuilt. */
  private readonly pending: Problem[] = [];
  private started = false;

  constructor(
    private readonly table: Table,
    private readonly options: CheckOptions,
    private readonly reporter: CheckReporter,
    private readonly related: RelatedTables,
  ) {}

  /** Returns the number of records. */
  async run(layout: Layout): Promise<number> {
    const pass = new CheckPass(layout, this.options.repair === true, this.reporter);
    if (!this.started) {
      this.started = true;
      for (const index of layout.rebuilding) {
        const key = layout.partitions.all[0].keys.index(index);
        pass.reportPages({ kind: 'unfinished-repair', index, key });
      }
    }
    await checkPages(pass);
    await this.rebuildIfNeeded(pass);
    let done = 0;
    for await (const batch of scanContents(layout)) {
      await checkBatch(pass, batch);
      await this.checkParents(pass, batch.records);
      await this.rebuildIfNeeded(pass);
      this.progress('records', (done += batch.records.length));
    }
    await this.checkClaims(pass);
    const listed = await this.checkIndexes(pass);
    if (pass.repair && layout.rebuilding.length > 0) {
      await layout.partitions.flush();
      await this.table.amend(layout, { rebuilding: undefined });
    }
    for (const problem of this.pending) this.reporter.add({ ...problem, mended: true });
    return listed + pass.unlisted;
  }

  private checkParents(pass: CheckPass, all: string[]): Promise<void> {
    const { layout } = pass;
    return pass.examine(all, async (ids) =>
      (await orphansAmong(this.table, layout, ids, this.related)).map(({ id, field }) => {
        const { key } = layout.partitions.of(id).locate(id);
        return { item: id, details: { kind: 'orphan-record', id, field, key } };
      }),
    );
  }

  private async checkClaims(pass: CheckPass): Promise<void> {
    const { expected, found } = pass.claims;
    // A repair reads the claims even if the checksums match, to resolve abandoned reservations.
    if (found.count === 0 || (expected.equals(found) && !pass.repair)) return;
    let done = 0;
    for await (const { claims } of scanContents(pass.layout)) {
      await checkClaims(pass, claims);
      this.progress('claims', (done += claims.length));
    }
  }

  /** Returns the number of records that the id index lists. */
  private async checkIndexes(pass: CheckPass): Promise<number> {
    let listed = 0;
    let done = 0;
    for (const tree of pass.allTrees.filter(({ broken }) => !broken)) {
      const steps = () => walkMembers(tree.partition, tree.index.name);
      const found = new UnorderedChecksum();
      for await (const members of steps()) {
        for (const member of members) found.add(member);
        this.progress('indexes', (done += members.length));
      }
      let live = found.count;
      if (!found.equals(tree.expected)) {
        live = 0;
        for await (const members of steps()) {
          live += await checkMembers(pass, tree, members);
          this.progress('indexes', (done += members.length));
        }
      }
      if (tree.index.name === ID_INDEX && pass.isComparable(tree)) listed += live;
    }
    return listed;
  }

  /** Closes damaged indexes to queries and empties them, for the next pass to fill. */
  private async rebuildIfNeeded({ layout, repair, needRebuild, allTrees }: CheckPass) {
    if (!repair || needRebuild.length === 0) return;
    const { table } = this;
    this.pending.push(...needRebuild);
    const rebuilding = [
      ...new Set([...layout.rebuilding, ...needRebuild.map(({ index }) => index!)]),
    ];
    const closed = await table.amend(layout, { rebuilding });
    for (const { partition, directory } of allTrees.filter(({ broken }) => broken)) {
      const removal = removeAt({ key: directory.root.key });
      await closed.partitions.all[partition.number].commit((plan) => plan.run(removal));
    }
    // A new epoch makes every writer drop its cached pages, which are now unreachable.
    await table.amend(closed, { rebuilding });
    throw new StaleSchema();
  }

  private progress(step: string, done: number): void {
    this.options.onProgress?.({ entity: this.table.declared.name, step, done });
  }
}

/** Compares every record of some open tables with every index, while writers run. */
export async function checkTables(
  tables: readonly Table[],
  options: CheckOptions = {},
): Promise<CheckReport> {
  checkOptions(options, { repair: BOOLEAN, onProgress: FUNCTION }, { label: 'check' });
  const reporter = new CheckReporter();
  let records = 0;
  for (const table of tables) {
    const check = new TableCheck(
      table,
      options,
      reporter,
      new RelatedTables(table.context, tables),
    );
    await table.refresh(table.layout);
    records += await table.attempt((layout) => check.run(layout));
    if (!options.repair) continue;
    // What evicted records leave is no problem to report, but it takes memory.
    if (await table.context.eviction.possible()) await table.sweeper.sweepAll();
    await table.flush();
  }
  return reporter.report(records);
}
