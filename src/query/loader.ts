import { MAX_MISSING } from '../records/expiry/missing-records';
import { Prefetch, type ParentLink } from '../records/prefetch';
import type { RecordSet } from '../records/record-set';
import type { Row, Stored } from '../schema/codec/types';
import { matches } from './condition';
import type { QueryMemo } from './memo';
import type { ParsedQuery } from './parse';
import type { ResultPosition, Search, TrialNode } from './plan';
import type { QuerySchema } from './query-schema';

/** A matching record. Its `key` may be empty unless the search is resumable. */
export interface QueryMatch extends ResultPosition {
  readonly stored: Stored;
}

/** The most records that are loaded at once. */
export const BATCH_SIZE = 256;

/** Ends the first plan of a trial. */
class OverBudget extends Error {
  constructor(readonly trial: TrialNode) {
    super();
  }
}

/** The top-level fields that are selected, filtered or sorted on. Undefined for all. */
function fieldsToLoad({ select, branches, order }: ParsedQuery): number[] | undefined {
  if (!select) return undefined;
  const compared = [...branches.flat().map(({ column }) => column), ...(order ?? [])];
  const tested = branches.flat().flatMap(({ test }) => test?.positions ?? []);
  const all = new Set([...select, ...tested, ...compared.map(({ path }) => path.positions[0])]);
  return [...all].sort((a, b) => a - b);
}

/**
 * Loads the candidates of one query, and counts the work that finds no match. Indexes only supply
 * candidates: each record is tested against the filter as loaded, so nothing deleted, expired or
 * changed is returned.
 */
export class RecordLoader {
  /** Ids that an ordered index gave, and that have no record. */
  missing: string[] | undefined;
  readonly prefetch: Prefetch;
  /** The trials that are running, from the outermost. */
  private trials: readonly TrialNode[] | undefined;
  private found = 0;

  constructor(
    readonly set: RecordSet,
    readonly schema: QuerySchema,
    readonly query: ParsedQuery,
    readonly memo: QueryMemo,
    links?: readonly ParentLink[],
  ) {
    this.prefetch = new Prefetch(set.layout, set.tenant, fieldsToLoad(query), links);
  }

  /** For each id, its record if that matches a search, and else null. */
  async load(search: Search, ids: readonly string[], fromIndex = true): Promise<(Stored | null)[]> {
    if (this.trials) this.assertWithinBudget();
    const records = await this.prefetch.load(ids);
    for (let i = 0; i < records.length; i++) {
      const stored = records[i];
      if (stored && this.accepts(search, stored.row)) {
        this.found++;
        continue;
      }
      records[i] = null;
      this.memo.waste++;
      if (!stored && fromIndex && (this.missing ??= []).length < MAX_MISSING)
        this.missing.push(ids[i]);
    }
    return records;
  }

  /** Counts other work that found no match, as a number of loads. */
  waste(loads: number): void {
    this.memo.waste += loads;
    this.assertWithinBudget();
  }

  /** Runs the first plan of a trial. Undefined if that passed its budget. */
  async attempt<T>(trial: TrialNode, run: () => Promise<T>): Promise<T | undefined> {
    const outer = this.trials;
    this.trials = [...(outer ?? []), trial];
    try {
      return await run();
    } catch (error) {
      if (error instanceof OverBudget && error.trial === trial) return undefined;
      throw error;
    } finally {
      this.trials = outer;
    }
  }

  private assertWithinBudget(): void {
    for (const trial of this.trials ?? []) {
      const pace = trial.extrapolates ? Math.max(trial.search.limit / (this.found + 1), 1) : 1;
      if (this.memo.waste * pace > trial.budget) throw new OverBudget(trial);
    }
  }

  private accepts(search: Search, row: Row): boolean {
    const { schema, query } = this;
    for (let i = 0; i < search.branch; i++)
      if (matches(schema, query.branches[i], row)) return false;
    for (const branch of search.branches) if (matches(schema, branch, row)) return true;
    return false;
  }
}
