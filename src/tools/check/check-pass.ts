import { Directory } from '../../indexes/btree/directory';
import { IndexPage } from '../../indexes/btree/page';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { IndexKind } from '../../indexes/kinds/index-kind';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { reportedOwner, reportedRecord } from '../report';
import { UnorderedChecksum } from './checksum';
import { identityOf, type CheckReporter, type Problem } from './report';

/** A problem before it is reported: it has no entity yet, and its ids are text. */
export type ProblemDetails = Omit<Problem, 'entity' | 'id' | 'scope' | 'ownerId' | 'ownerScope'> & {
  id?: string;
  ownerId?: string;
};

/** Something that looks wrong, but may only have been read in the middle of a concurrent write. */
export interface CandidateProblem<T> {
  /** What to examine again if it is not confirmed, or after its repair. */
  readonly item: T;
  readonly details: ProblemDetails;
  /** Whether it is a real problem. A candidate without this is certain. */
  confirm?(): Promise<boolean>;
  /** Tries to repair it. The next round shows whether that worked. */
  repair?(): Promise<unknown>;
}

/** The most times that an item is examined while it keeps changing. */
const MAX_ROUNDS = 12;

/** One ordered index of one partition. */
export interface CheckedTree {
  readonly index: IndexKind;
  readonly partition: Partition;
  readonly directory: Directory;
  /** Whether its pages are damaged, so that its members cannot be compared. */
  broken: boolean;
  /** The members that the records should have. */
  readonly expected: UnorderedChecksum;
}

/** A directory of an index that has cached no pages. */
export function freshDirectory(
  { keys, reader, context }: Partition,
  { name }: IndexKind,
): Directory {
  const root = new IndexPage(keys.index(name), () => undefined);
  return new Directory(root, reader, context.connection.driver);
}

/** One pass over one entity, under one version of its schema. */
export class CheckPass {
  /** The problems that only a rebuild of their index can repair. */
  readonly needRebuild: Problem[] = [];
  /** How many records the id index does not list. */
  unlisted = 0;
  /** The claims that the records should have, and those that exist. */
  readonly claims = { expected: new UnorderedChecksum(), found: new UnorderedChecksum() };
  private readonly trees: Map<string, CheckedTree>[];

  constructor(
    readonly layout: Layout,
    readonly repair: boolean,
    private readonly reporter: CheckReporter,
  ) {
    const ordered = layout.allIndexes.filter((index) => index.ordered);
    const treeOf = (partition: Partition, index: IndexKind): CheckedTree => {
      const directory = freshDirectory(partition, index);
      return { index, partition, directory, broken: false, expected: new UnorderedChecksum() };
    };
    this.trees = layout.partitions.all.map(
      (partition) => new Map(ordered.map((index) => [index.name, treeOf(partition, index)])),
    );
  }

  get allTrees(): CheckedTree[] {
    return this.trees.flatMap((trees) => [...trees.values()]);
  }

  tree(partition: Partition, name: string): CheckedTree {
    return this.trees[partition.number].get(name)!;
  }

  treesOf(partition: Partition): CheckedTree[] {
    return [...this.trees[partition.number].values()];
  }

  /** Whether a repair is filling an index again, so that missing members are expected. */
  isRebuilding(name: string | undefined): boolean {
    return this.layout.rebuilding.includes(name!);
  }

  /**
   * Whether an index can be expected to hold every record, at least after this pass has repaired
   * it.
   */
  isComparable({ index: { name, state }, broken }: CheckedTree): boolean {
    return !broken && state !== 'building' && (this.repair || !this.isRebuilding(name));
  }

  /** Reports damage to an index's pages. */
  reportPages(details: ProblemDetails): void {
    const problem = this.problemOf(details);
    if (this.reporter.add(problem) || this.repair) this.needRebuild.push(problem);
  }

  /**
   * Finds candidates among items, confirms and repairs them, and repeats for the items that
   * changed.
   */
  async examine<T>(
    items: T[],
    findCandidates: (items: T[]) => Promise<CandidateProblem<T>[]>,
  ): Promise<void> {
    const confirmed = new Map<string, Problem>();
    const repaired = new Set<string>();
    for (let round = 0, left = items; left.length > 0 && round < MAX_ROUNDS; round++) {
      const candidates = await findCandidates(left);
      const again = new Set<T>();
      const confirmAndRepair = async (candidate: CandidateProblem<T>) => {
        const problem = this.problemOf(candidate.details);
        const identity = identityOf(problem);
        repaired.delete(identity);
        if (candidate.confirm && !(await candidate.confirm()))
          return void again.add(candidate.item);
        confirmed.set(identity, problem);
        if (!this.repair || !candidate.repair) return;
        // It counts as repaired unless the next round finds it again.
        await candidate.repair();
        again.add(candidate.item);
        if (round + 1 < MAX_ROUNDS) repaired.add(identity);
      };
      await Promise.all(candidates.map(confirmAndRepair));
      left = [...again];
    }
    for (const [identity, problem] of confirmed) {
      const gap = problem.kind === 'missing-member';
      if (this.repair) problem.mended = repaired.has(identity);
      const routine = gap && problem.mended && this.isRebuilding(problem.index);
      const isNew = routine || this.reporter.add(problem);
      if (gap && isNew && !problem.mended && problem.index === ID_INDEX) this.unlisted++;
    }
  }

  private problemOf({ kind, id, ownerId, ...rest }: ProblemDetails): Problem {
    const { layout } = this;
    return {
      kind,
      entity: layout.schema.name,
      ...rest,
      ...(id !== undefined && reportedRecord(layout, id)),
      ...(ownerId !== undefined && reportedOwner(layout, ownerId)),
      ...(this.repair && { mended: false }),
    };
  }
}
