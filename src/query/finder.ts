import { UnindexedQueryError, ValidationError } from '../common/errors';
import type { Sweeper } from '../records/expiry/sweeper';
import type { Layout } from '../records/layout';
import type { Table } from '../records/table';
import type { Stored } from '../schema/codec/types';
import { decodeCursor, encodeCursor } from './cursor';
import { BATCH_SIZE, QueryExecutor, type QueryMatch } from './executor';
import { explainPlan } from './explain';
import { countMembers } from './index-reads';
import { FILTER_OPTIONS, PAGE_OPTIONS, parseQuery, QUERY_OPTIONS, type ParsedQuery } from './parse';
import type { QueryPlan, ResultPosition, ResultSlice } from './plan';
import { MAX_BUFFERED, planCount, planQuery } from './planner';
import { QuerySchema } from './query-schema';
import type { Explanation } from './types';

/** The records that a query read, before they become entities. */
export interface Found {
  readonly layout: Layout;
  readonly records: readonly (Stored | null)[];
  /** The positions of the top-level fields to return. Undefined for all. */
  readonly select: readonly number[] | undefined;
}

/** Parses, plans and runs an entity's queries, and retries them if the stored schema changes. */
export class Finder {
  private cached: QuerySchema | undefined;

  constructor(
    private readonly table: Table,
    private readonly sweeper: Sweeper,
  ) {}

  querySchema(layout: Layout): QuerySchema {
    if (this.cached?.compiled !== layout) {
      this.cached = new QuerySchema(layout, this.table.declared, layout.owner?.model);
    }
    return this.cached;
  }

  /** The matches of a query, up to its own limit or `maxLimit`, whichever is lower. */
  find(input: unknown, maxLimit = Infinity): Promise<Found> {
    return this.table.attempt(async (layout) => {
      const query = parseQuery(this.querySchema(layout), input, QUERY_OPTIONS);
      const executor = this.executor(layout, query);
      const matches = await this.run(executor, findSlice(query, maxLimit));
      if (executor.missing) await this.sweeper.reportMissing(executor.missing);
      return { layout, records: recordsOf(matches), select: query.select };
    });
  }

  page(input: unknown): Promise<Found & { cursor: string | null }> {
    return this.table.attempt(async (layout) => {
      const { name } = layout.schema;
      const query = parseQuery(this.querySchema(layout), input, PAGE_OPTIONS);
      const { limit, select } = query;
      const executor = this.executor(layout, query);
      const matches = await this.run(executor, pageSlice(name, query, cursorOf(input)));
      if (executor.missing) await this.sweeper.reportMissing(executor.missing);
      return {
        layout,
        records: recordsOf(matches.slice(0, limit)),
        select,
        cursor: matches.length > limit ? encodeCursor(name, query, matches[limit - 1]) : null,
      };
    });
  }

  /** The matches of a query in bounded batches. With `idsOnly`, loads only what the filter needs. */
  async *steps(input: unknown, options = QUERY_OPTIONS, idsOnly = false): AsyncGenerator<Found> {
    let after: ResultPosition | undefined;
    for (let seen = 0, done = false; !done;) {
      yield await this.table.attempt(async (layout) => {
        const query = parseQuery(this.querySchema(layout), input, options);
        const select = idsOnly ? [layout.at.id] : query.select;
        const remaining = query.offset + query.limit - seen;
        const limit = Math.min(remaining, BATCH_SIZE);
        const readAhead = Math.min(remaining - limit, MAX_BUFFERED);
        const slice = { after, offset: 0, limit, readAhead, resumable: true };
        const executor = this.executor(layout, { ...query, select });
        const matches = await this.run(executor, slice);
        if (executor.missing) await this.sweeper.reportMissing(executor.missing);
        const records = recordsOf(matches.slice(Math.max(query.offset - seen, 0)));
        seen += matches.length;
        after = matches.at(-1);
        done = matches.length < limit || matches.length >= remaining;
        return { layout, records, select };
      });
    }
  }

  async count(input: unknown): Promise<number> {
    const counted = await this.table.attempt(async (layout) => {
      const schema = this.querySchema(layout);
      const scan = planCount(schema, parseQuery(schema, input, FILTER_OPTIONS));
      if (!scan) return undefined;
      // An expired record stays in the indexes until it is swept, and must not be counted.
      const { sweeper } = this;
      if (!layout.partitions.all.some((partition) => partition.expiring)) {
        const [expiring, size] = await Promise.all([
          sweeper.anyExpiring(layout),
          countMembers(layout, scan),
        ]);
        if (!expiring) return size;
      }
      return (await sweeper.catchUp()) ? countMembers(layout, scan) : undefined;
    });
    if (counted !== undefined) return counted;
    let total = 0;
    for await (const { records } of this.steps(input, FILTER_OPTIONS, true))
      total += records.length;
    return total;
  }

  /** Describes the plan of `find` or, if the query has a `cursor` (even null), of `page`. */
  explain(input: unknown): Promise<Explanation> {
    return this.table.attempt(async (layout) => {
      const schema = this.querySchema(layout);
      const query = parseQuery(schema, input, PAGE_OPTIONS);
      const cursor = cursorOf(input);
      const slice =
        cursor === undefined ? findSlice(query) : pageSlice(schema.entity, query, cursor);
      return this.withPlan(layout, query, slice, (plan) => explainPlan(layout, schema, plan));
    });
  }

  private executor(layout: Layout, query: ParsedQuery): QueryExecutor {
    return new QueryExecutor(layout, this.querySchema(layout), query);
  }

  private run(executor: QueryExecutor, slice: ResultSlice): Promise<QueryMatch[]> {
    const { layout, query } = executor;
    return this.withPlan(layout, query, slice, (plan) => executor.execute(plan));
  }

  private withPlan<T>(
    layout: Layout,
    query: ParsedQuery,
    slice: ResultSlice,
    use: (plan: QueryPlan) => Promise<T>,
  ): Promise<T> {
    try {
      return use(planQuery(this.querySchema(layout), query, slice));
    } catch (error) {
      if (!(error instanceof UnindexedQueryError)) throw error;
      // Another process may have built the index. Then the epoch has changed, and the query retries.
      return layout.partitions.confirmEpoch().then(() => Promise.reject(error));
    }
  }
}

function findSlice({ offset, limit }: ParsedQuery, maxLimit = Infinity): ResultSlice {
  if (limit === 0) return { offset: 0, limit, readAhead: 0, resumable: false };
  return { offset, limit: Math.min(limit, maxLimit), readAhead: 0, resumable: false };
}

/** Asks for one match more than the page holds, to learn whether another page follows. */
function pageSlice(entity: string, query: ParsedQuery, cursor: unknown): ResultSlice {
  const { offset, limit } = query;
  if (limit === 0 || limit === Infinity) {
    throw new ValidationError(`findPage on ${entity} needs a limit of 1 or more.`, { entity });
  }
  const after =
    cursor === null || cursor === undefined ? undefined : decodeCursor(entity, query, cursor);
  return { after, offset: after ? 0 : offset, limit: limit + 1, readAhead: 0, resumable: true };
}

function cursorOf(input: unknown): unknown {
  return (input as { cursor?: unknown }).cursor;
}

function recordsOf(matches: readonly QueryMatch[]): Stored[] {
  return matches.map((match) => match.stored);
}
