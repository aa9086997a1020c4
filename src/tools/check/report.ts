import type { Layout } from '../../records/layout';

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
  readonly id?: string | number;
  /** For `'orphan-record'`, the property that holds the id of no parent. */
  readonly field?: string;
  /** For `'duplicate-value'`, the record that holds the claim. */
  readonly ownerId?: string | number;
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

/** How far a check or a migration is with one step of one entity. */
export interface Progress {
  readonly entity: string;
  readonly step: string;
  readonly done: number;
  readonly total?: number;
}

/** The most entries in any list of a report, so that memory stays flat. */
export const MAX_LISTED = 10_000;

/** An id as reports give it. */
export function reportedId({ idType }: Layout, id: string): string | number {
  return idType.kind === 'int' && String(Number(id)) === id ? Number(id) : id;
}

/** Gathers problems, each once. */
export class Findings {
  private readonly listed = new Map<string, Problem>();
  private readonly omitted = { problems: 0, unmended: 0 };

  /** Whether the problem is new. A later word on whether it was mended replaces the earlier. */
  add(problem: Problem): boolean {
    const name = nameOf(problem);
    const known = this.listed.has(name);
    if (known || this.listed.size < MAX_LISTED) this.listed.set(name, problem);
    else {
      this.omitted.problems++;
      if (!problem.mended) this.omitted.unmended++;
    }
    return !known;
  }

  report(records: number): CheckReport {
    const { listed, omitted } = this;
    // Partitions answer in no fixed order, and the same damage should give the same report.
    const problems = [...listed.keys()].sort().map((name) => listed.get(name)!);
    return { records, problems, ...(omitted.problems > 0 && { omitted }) };
  }
}

export function nameOf({ kind, entity, index, id, key, field }: Problem): string {
  return JSON.stringify([entity, kind, index, id, key, field]);
}
