import { ValidationError } from '../common/errors';
import type { Sweeper } from '../records/expiry/sweeper';
import type { Layout } from '../records/layout';
import type { Table } from '../records/table';
import type { Stored } from '../schema/codec/types';
import { sizeOf } from './access';
import { Columns } from './columns';
import { decodeCursor, encodeCursor } from './cursor';
import { explain } from './explain';
import { FILTER_OPTIONS, PAGE_OPTIONS, parseQuery, QUERY_OPTIONS, type ParsedQuery } from './parse';
import { isCountable, planScan, planScans, type Scan } from './planner';
import { Search, type Match, type Place } from './search';
import type { Explanation } from './types';

/** Records as a query read them. */
export interface Found {
  readonly layout: Layout;
  readonly records: readonly (Stored | null)[];
  /** The only top-level fields to show, if the query named some. */
  readonly select: readonly number[] | undefined;
}

/** Records in one step of an iteration, and how many more it may hold to save a costly search. */
const STEP = 256;
const SURPLUS = 2048;

/** Answers an entity's queries, whatever becomes of the stored schema meanwhile. */
export class Finder {
  private cached: Columns | undefined;

  constructor(
    private readonly table: Table,
    private readonly sweeper: Sweeper,
  ) {}

  columns(layout: Layout): Columns {
    if (this.cached?.layout !== layout) this.cached = new Columns(layout, this.table.declared);
    return this.cached;
  }

  /** The matches of a query, up to its limit or `most`. */
  find(input: unknown, most = Infinity): Promise<Found> {
    return this.table.attempt(async (layout) => {
      const columns = this.columns(layout);
      const query = parseQuery(columns, input, QUERY_OPTIONS);
      const { offset, select } = query;
      const limit = Math.min(query.limit, most);
      const search = new Search(columns, query);
      if (limit === 0) return { layout, records: (await search.assertIndexed()) ?? [], select };
      if (offset <= SURPLUS) {
        return { layout, records: (await search.first(offset + limit)).slice(offset), select };
      }
      const matches = await skipping(search, offset, limit, undefined);
      return { layout, records: matches.map((match) => match.stored), select };
    });
  }

  page(input: unknown): Promise<Found & { cursor: string | null }> {
    return this.table.attempt(async (layout) => {
      const columns = this.columns(layout);
      const { entity } = columns;
      const query = parseQuery(columns, input, PAGE_OPTIONS);
      const { limit, select } = query;
      if (limit === 0 || limit === Infinity) {
        throw new ValidationError(`findPage on ${entity} needs a limit of 1 or more.`, { entity });
      }
      const { cursor = null } = input as { cursor?: unknown };
      const after = cursor === null ? undefined : decodeCursor(entity, query, cursor);
      const offset = after ? 0 : query.offset;
      const matches = await skipping(new Search(columns, query), offset, limit + 1, after);
      return {
        layout,
        records: matches.slice(0, limit).map((match) => match.stored),
        select,
        cursor: matches.length > limit ? encodeCursor(entity, query, matches[limit - 1]) : null,
      };
    });
  }

  /** The matches of a query, a bounded number at a time. With `bare`, only what the filter needs. */
  async *steps(input: unknown, options = QUERY_OPTIONS, bare = false): AsyncGenerator<Found> {
    let after: Place | undefined;
    for (let seen = 0, done = false; !done;) {
      yield await this.table.attempt(async (layout) => {
        const columns = this.columns(layout);
        const query = parseQuery(columns, input, options);
        const { offset, limit } = query;
        const select = bare ? [layout.at.id] : query.select;
        const wanted = Math.min(offset + limit - seen, STEP);
        const surplus = Math.min(offset + limit - seen - wanted, SURPLUS);
        const matches = await new Search(columns, { ...query, select }).next(
          wanted,
          after,
          surplus,
        );
        const shown = matches.slice(Math.max(offset - seen, 0), offset + limit - seen);
        seen += matches.length;
        after = matches.at(-1);
        done = matches.length < wanted || seen >= offset + limit;
        return { layout, records: shown.map((match) => match.stored), select };
      });
    }
  }

  async count(input: unknown): Promise<number> {
    const counted = await this.table.attempt(async (layout) => {
      const columns = this.columns(layout);
      const scan = countingScan(columns, parseQuery(columns, input, FILTER_OPTIONS));
      if (!scan) return undefined;
      const { sweeper } = this;
      if (!layout.partitions.all.some((partition) => partition.expiring)) {
        const [expiring, size] = await Promise.all([
          sweeper.anyExpiring(layout),
          sizeOf(layout, scan),
        ]);
        if (!expiring) return size;
      }
      return (await sweeper.catchUp()) ? sizeOf(layout, scan) : undefined;
    });
    if (counted !== undefined) return counted;
    let total = 0;
    for await (const { records } of this.steps(input, FILTER_OPTIONS, true))
      total += records.length;
    return total;
  }

  explain(input: unknown): Promise<Explanation> {
    return this.table.attempt(async (layout) => {
      const columns = this.columns(layout);
      const query = parseQuery(columns, input, PAGE_OPTIONS);
      await new Search(columns, query).assertIndexed();
      return explain(columns, query);
    });
  }
}

/** The scan whose size is a query's count, if there is one. */
function countingScan(columns: Columns, { branches }: ParsedQuery): Scan | undefined {
  if (branches.length !== 1) return undefined;
  const [branch] = branches;
  const scans = branch.length > 0 ? planScans(columns, branch) : [planScan(columns.idIndex, [])];
  return scans.find((scan) => isCountable(scan, branch));
}

/** `limit` matches, after `offset` others that are never all in memory. */
async function skipping(search: Search, offset: number, limit: number, from: Place | undefined) {
  let after = from;
  let left = offset;
  for (; left > SURPLUS; left -= SURPLUS) {
    const skipped: Match[] = await search.next(SURPLUS, after);
    if (skipped.length < SURPLUS) return [];
    after = skipped[SURPLUS - 1];
  }
  return (await search.next(left + limit, after)).slice(left, left + limit);
}
