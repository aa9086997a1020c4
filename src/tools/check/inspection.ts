import { Directory } from '../../indexes/btree/directory';
import { IndexPage } from '../../indexes/btree/page';
import { BUILT_IN_INDEXES } from '../../indexes/kinds/create';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { nameOf, reportedId, type Findings, type Problem } from './report';
import { Tally } from './tally';

/** A problem as an examiner states it: with no entity, and with ids as text. */
export type Sighting = Omit<Problem, 'entity' | 'id' | 'ownerId'> & {
  id?: string;
  ownerId?: string;
};

/** Something that looked wrong, though it may only have been caught in the middle of a change. */
export interface Suspicion<T> {
  /** What to examine again if that is so. */
  readonly item: T;
  readonly sighting: Sighting;
  /** Whether it is truly wrong. Without it, the sighting is certain. */
  confirm?(): Promise<boolean>;
  /** False means that things had changed, so nothing was done. */
  mend?(): Promise<unknown>;
}

/** How often something that keeps changing is looked at. */
const ROUNDS = 12;

/** One ordered index of one partition. */
export interface Tree {
  readonly name: string;
  readonly partition: Partition;
  readonly directory: Directory;
  /** Its pages are damaged, so its members cannot be compared. */
  broken: boolean;
  /** The members that the records call for. */
  readonly wanted: Tally;
}

/** One pass over one entity, under one version of its schema. */
export class Inspection {
  /** The names of the ordered indexes. */
  readonly ordered: readonly string[];
  /** The problems that only a rebuild of their index can mend. */
  readonly structural: Problem[] = [];
  /** Records that the id index does not account for. */
  unlisted = 0;
  /** The claims that the records call for, and those that there are. */
  readonly claims = { wanted: new Tally(), found: new Tally() };
  private readonly trees: Map<string, Tree>[];

  constructor(
    readonly layout: Layout,
    readonly repair: boolean,
    private readonly findings: Findings,
  ) {
    this.ordered = [...BUILT_IN_INDEXES, ...layout.indexes]
      .filter(({ ordered }) => ordered)
      .map(({ name }) => name);
    this.trees = layout.partitions.all.map((partition) => {
      const plant = (name: string): [string, Tree] => {
        const root = new IndexPage(partition.keys.index(name), () => undefined);
        const directory = new Directory(root, partition.reader, layout.context.connection.driver);
        return [name, { name, partition, directory, broken: false, wanted: new Tally() }];
      };
      return new Map(this.ordered.map(plant));
    });
  }

  get allTrees(): Tree[] {
    return this.trees.flatMap((trees) => [...trees.values()]);
  }

  tree(partition: Partition, name: string): Tree {
    return this.trees[partition.number].get(name)!;
  }

  /** Whether an index is meant to hold every record by now. */
  private isBuilt(name: string): boolean {
    return this.layout.indexNamed(name)?.state !== 'building';
  }

  /** Whether a repair is filling an index again, so that gaps in it are no news. */
  isRebuilding(name: string | undefined): boolean {
    return this.layout.rebuilding.includes(name!);
  }

  /** Whether an index can be expected to hold every record, if need be by mending it. */
  isComparable({ name, broken }: Tree): boolean {
    return !broken && this.isBuilt(name) && (this.repair || !this.isRebuilding(name));
  }

  /** Reports damage to an index's pages. */
  reportPages(sighting: Sighting): void {
    const problem = this.problemOf(sighting);
    if (this.findings.add(problem) || this.repair) this.structural.push(problem);
  }

  /** Examines items, confirms and mends what looks wrong, and looks again at what was changing. */
  async examine<T>(items: T[], examiner: (items: T[]) => Promise<Suspicion<T>[]>): Promise<void> {
    const confirmed = new Map<string, Problem>();
    const gone = new Set<string>();
    for (let round = 0, left = items; left.length > 0 && round < ROUNDS; round++) {
      const suspicions = await examiner(left);
      const again = new Set<T>();
      const pursue = async (suspicion: Suspicion<T>) => {
        const problem = this.problemOf(suspicion.sighting);
        const name = nameOf(problem);
        gone.delete(name);
        if (suspicion.confirm && !(await suspicion.confirm()))
          return void again.add(suspicion.item);
        confirmed.set(name, problem);
        if (!this.repair || !suspicion.mend) return;
        // Only the next look shows that it worked.
        await suspicion.mend();
        again.add(suspicion.item);
        if (round + 1 < ROUNDS) gone.add(name);
      };
      await Promise.all(suspicions.map(pursue));
      left = [...again];
    }
    for (const [name, problem] of confirmed) {
      const gap = problem.kind === 'missing-member';
      if (this.repair) problem.mended = gone.has(name);
      const expected = gap && problem.mended && this.isRebuilding(problem.index);
      const fresh = expected || this.findings.add(problem);
      if (gap && fresh && !problem.mended && problem.index === ID_INDEX) this.unlisted++;
    }
  }

  private problemOf({ kind, id, ownerId, ...rest }: Sighting): Problem {
    const { layout } = this;
    return {
      kind,
      entity: layout.schema.name,
      ...rest,
      ...(id !== undefined && { id: reportedId(layout, id) }),
      ...(ownerId !== undefined && { ownerId: reportedId(layout, ownerId) }),
      ...(this.repair && { mended: false }),
    };
  }
}
