import { ProblemList, type ReportedId } from '../report';

export type ProblemKind =
  | 'missing-record'
  | 'corrupt-record'
  | 'orphan-record'
  | 'stray-key'
  | 'wrong-type'
  | 'missing-member'
  | 'extra-member'
  | 'misplaced-member'
  | 'missing-claim'
  | 'wrong-claim'
  | 'orphan-claim'
  | 'duplicate-value'
  | 'missing-page'
  | 'damaged-page'
  | 'oversize-page'
  | 'orphan-page'
  | 'missing-note'
  | 'wrong-note'
  | 'orphan-note'
  | 'wrong-deadline'
  | 'unfinished-repair';

/** One way in which stored data is not what Keywright would have written. */
export interface Problem {
  readonly kind: ProblemKind;
  readonly entity: string;
  /** `'id'` is the index of all ids, and `'_ttl'` that of deadlines. */
  readonly index?: string;
  /** The record's id. A bigint is given as its digits. */
  readonly id?: ReportedId;
  /** The record's tenant, if its entity has a partition key. */
  readonly scope?: string | number;
  /** For `'orphan-record'`, the property that holds the id of no parent. */
  readonly field?: string;
  /** For `'duplicate-value'`, the record that holds the claim. */
  readonly ownerId?: ReportedId;
  /** That record's tenant, which in a global index may be another one. */
  readonly ownerScope?: string | number;
  /** The Redis key at fault. */
  readonly key: string;
  /** With `repair`, whether the problem is gone. */
  mended?: boolean;
}

/** What a check found. */
export interface CheckReport {
  /** How many records it compared. */
  records: number;
  problems: Problem[];
  /** How many more problems there were than the 10,000 listed, and how many of them remain. */
  omitted?: { problems: number; unmended: number };
}

/** Collects the problems of a check, and makes its report. */
export class CheckReporter {
  private readonly problems = new ProblemList<Problem>();
  private omittedUnrepaired = 0;

  /** Whether the problem is new. Adding it again updates its `mended`. */
  add(problem: Problem): boolean {
    const identity = identityOf(problem);
    const isNew = !this.problems.listed.has(identity);
    if (!this.problems.add(identity, problem) && !problem.mended) this.omittedUnrepaired++;
    return isNew;
  }

  report(records: number): CheckReport {
    const { listed, omitted } = this.problems;
    // Partitions answer in no fixed order, and the same damage should give the same report.
    const problems = [...listed.keys()].sort().map((identity) => listed.get(identity)!);
    return {
      records,
      problems,
      ...(omitted > 0 && { omitted: { problems: omitted, unmended: this.omittedUnrepaired } }),
    };
  }
}

/** A text that is the same for every report of one problem. */
export function identityOf({ kind, entity, index, scope, id, key, field }: Problem): string {
  return JSON.stringify([entity, kind, index, scope, id, key, field]);
}
