import { BOOLEAN, checkOptions, FUNCTION } from '../../common/options';
import { removeAt } from '../../engine/commit/location';
import { StaleSchema } from '../../engine/stale';
import { ID_INDEX } from '../../indexes/kinds/id';
import { RelatedTables } from '../../orm/relations/related-tables';
import { walkMembers } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { takeCensus } from './census';
import { checkClaims } from './claims';
import { Inspection } from './inspection';
import { checkMembers } from './members';
import { orphansAmong } from './orphans';
import { checkPages } from './pages';
import { checkCensus } from './records';
import { Findings, type CheckReport, type Problem, type Progress } from './report';
import { Tally } from './tally';

export interface CheckOptions {
  /** Mends what can be mended. It never deletes a record. */
  repair?: boolean;
  /** Called after each bounded step. */
  onProgress?: (progress: Progress) => void;
}

/** The check of one entity. It starts again whenever the stored schema changes, as a rebuild has it do. */
class TableCheck {
  /** The problems that are mended once their indexes have been rebuilt. */
  private readonly pending: Problem[] = [];
  private resumed = false;

  constructor(
    private readonly table: Table,
    private readonly options: CheckOptions,
    private readonly findings: Findings,
    private readonly related: RelatedTables,
  ) {}

  /** Gives the number of records. */
  async run(layout: Layout): Promise<number> {
    const inspection = new Inspection(layout, this.options.repair === true, this.findings);
    if (!this.resumed) {
      this.resumed = true;
      for (const index of layout.rebuilding) {
        const key = layout.partitions.all[0].keys.index(index);
        inspection.reportPages({ kind: 'unfinished-repair', index, key });
      }
    }
    await checkPages(inspection);
    await this.rebuildIfNeeded(inspection);
    let done = 0;
    for await (const census of takeCensus(layout)) {
      await checkCensus(inspection, census);
      await this.checkParents(inspection, census.records);
      await this.rebuildIfNeeded(inspection);
      this.tell('records', (done += census.records.length));
    }
    await this.checkClaims(inspection);
    const listed = await this.checkIndexes(inspection);
    if (inspection.repair && layout.rebuilding.length > 0) {
      await Promise.all(layout.partitions.all.map((partition) => partition.flush()));
      await this.table.amend(layout, { rebuilding: undefined });
    }
    for (const problem of this.pending) this.findings.add({ ...problem, mended: true });
    return listed + inspection.unlisted;
  }

  private checkParents(inspection: Inspection, all: string[]): Promise<void> {
    const { layout } = inspection;
    return inspection.examine(all, async (ids) =>
      (await orphansAmong(this.table, layout, ids, this.related)).map(({ id, field }) => {
        const { key } = layout.partitions.of(id).locate(id);
        return { item: id, sighting: { kind: 'orphan-record', id, field, key } };
      }),
    );
  }

  private async checkClaims(inspection: Inspection): Promise<void> {
    const { wanted, found } = inspection.claims;
    // Only reading the claims shows the reservations, which a repair settles.
    if (found.count === 0 || (wanted.equals(found) && !inspection.repair)) return;
    let done = 0;
    for await (const { claims } of takeCensus(inspection.layout)) {
      await checkClaims(inspection, claims);
      this.tell('claims', (done += claims.length));
    }
  }

  /** Gives the number of records that the id index lists. */
  private async checkIndexes(inspection: Inspection): Promise<number> {
    let listed = 0;
    let done = 0;
    for (const tree of inspection.allTrees.filter(({ broken }) => !broken)) {
      const steps = () => walkMembers(tree.partition, tree.name);
      const found = new Tally();
      for await (const members of steps()) {
        for (const member of members) found.add(member);
        this.tell('indexes', (done += members.length));
      }
      let live = found.count;
      if (!found.equals(tree.wanted)) {
        live = 0;
        for await (const members of steps()) {
          live += await checkMembers(inspection, tree, members);
          this.tell('indexes', (done += members.length));
        }
      }
      if (tree.name === ID_INDEX && inspection.isComparable(tree)) listed += live;
    }
    return listed;
  }

  /** Closes damaged indexes to queries and empties them, for the next pass to fill. */
  private async rebuildIfNeeded({ layout, repair, structural, allTrees }: Inspection) {
    if (!repair || structural.length === 0) return;
    const { table } = this;
    this.pending.push(...structural);
    const rebuilding = [
      ...new Set([...layout.rebuilding, ...structural.map(({ index }) => index!)]),
    ];
    const closed = await table.amend(layout, { rebuilding });
    for (const { partition, directory } of allTrees.filter(({ broken }) => broken)) {
      const removal = removeAt({ key: directory.root.key });
      await closed.partitions.all[partition.number].commit((plan) => plan.run(removal));
    }
    // Another epoch makes every writer forget the pages that are now cut off.
    await table.amend(closed, { rebuilding });
    throw new StaleSchema();
  }

  private tell(step: string, done: number): void {
    this.options.onProgress?.({ entity: this.table.declared.name, step, done });
  }
}

/** Compares every record of some open tables with every index, while writers run. */
export async function checkTables(
  tables: readonly Table[],
  options: CheckOptions = {},
): Promise<CheckReport> {
  checkOptions(options, { repair: BOOLEAN, onProgress: FUNCTION }, { label: 'check' });
  const findings = new Findings();
  let records = 0;
  for (const table of tables) {
    const check = new TableCheck(
      table,
      options,
      findings,
      new RelatedTables(table.context, tables),
    );
    await table.refresh(table.layout);
    records += await table.attempt((layout) => check.run(layout));
    if (options.repair) await table.flush();
  }
  return findings.report(records);
}
