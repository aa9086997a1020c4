import { UnindexedQueryError } from '../common/errors';
import type { Sweeper } from '../records/expiry/sweeper';
import type { Layout } from '../records/layout';
import { Prefetch, type ParentLink } from '../records/prefetch';
import { RecordSet } from '../records/record-set';
import type { Table } from '../records/table';
import type { Stored } from '../schema/codec/types';
import type { Selection } from '../schema/hidden';
import { planSingleLookup } from './access-paths';
import { matches as meets } from './condition';
import { countFromIndex } from './count';
import { QueryExecutor } from './executor';
import { explainPlan } from './explain';
import { lookUpIds } from './index-reads';
import { BATCH_SIZE, RecordLoader, type QueryMatch } from './loader';
import { QueryMemo } from './memo';
import { withSafeOrder } from './page-order';
import { FILTER_OPTIONS, PAGE_OPTIONS, parseQuery, QUERY_OPTIONS, type ParsedQuery } from './parse';
import type { QueryPlan, ResultPosition, ResultSlice } from './plan';
import { MAX_BUFFERED, planQuery } from './planner';
import { QuerySchema } from './query-schema';
import { cursorAfter, cursorOf, findSlice, pageSlice } from './slices';
import { withinTenant } from './tenant-query';
import { bestFirst, parseStatistics, readStatistics } from './text/relevance';
import type { Explanation, Filter } from './types';

/** The records that a query read, before they become entities. */
export interface Found {
  readonly layout: Layout;
  readonly records: readonly (Stored | null)[];
  /** The positions of the top-level fields to return. Undefined for all. */
  readonly select: Selection | undefined;
  /** Has the parents that came with the records. */
  readonly prefetch?: Prefetch | undefined;
}

/** The parents that a caller will want, and after a search the prefetch that has those which came. */
interface Wanted {
  readonly links: readonly ParentLink[];
  prefetch?: Prefetch;
}

/** Each layout's query schema, which the finders of all scopes share. */
const schemas = new WeakMap<Layout, QuerySchema>();

/**
 * Parses, plans and runs an entity's queries, and retries them if the stored schema changes. With a
 * partition key, they are those of one tenant.
 */
export class Finder {
  constructor(
    protected readonly table: Table,
    protected readonly sweeper: Sweeper,
    private readonly tenant?: string,
  ) {}

  querySchema(layout: Layout): QuerySchema {
    let schema = schemas.get(layout);
    if (!schema) {
      schema = new QuerySchema(layout, this.table.declared, layout.owner?.model);
      schemas.set(layout, schema);
    }
    return schema;
  }

  /** The records that its queries can reach. */
  recordSet(layout: Layout): RecordSet {
    return new RecordSet(layout, this.tenant);
  }

  /** The matches of a query, up to its own limit or `maxLimit`, whichever is lower. */
  find(input: unknown, maxLimit = Infinity, links?: readonly ParentLink[]): Promise<Found> {
    return this.table.attempt(async (layout) => {
      const query = this.parse(layout, input, QUERY_OPTIONS);
      const set = this.recordSet(layout);
      const lookup = this.plainLookup(set, query);
      if (lookup) {
        const prefetch = new Prefetch(layout, set.tenant, undefined, links);
        const ids = await lookUpIds(set, lookup, prefetch);
        const loading = prefetch.load(ids);
        const [stored] = Array.isArray(loading) ? loading : await loading;
        const found = stored && meets(this.querySchema(layout), lookup.branch, stored.row);
        return { layout, records: found ? [stored] : [], select: undefined, prefetch };
      }
      const wanted: Wanted | undefined = links && { links };
      const matches = await this.run(set, query, findSlice(query, maxLimit), undefined, wanted);
      return {
        layout,
        records: recordsOf(matches),
        select: query.select,
        prefetch: wanted?.prefetch,
      };
    });
  }

  page(input: unknown, links?: readonly ParentLink[]): Promise<Found & { cursor: string | null }> {
    return this.table.attempt(async (layout) => {
      const query = withSafeOrder(
        this.querySchema(layout),
        this.parse(layout, input, PAGE_OPTIONS),
      );
      const { limit, select } = query;
      const set = this.recordSet(layout);
      const slice = pageSlice(set, query, cursorOf(input));
      const wanted: Wanted | undefined = links && { links };
      const matches = await this.run(set, query, slice, undefined, wanted);
      return {
        layout,
        records: recordsOf(matches.slice(0, limit)),
        select,
        prefetch: wanted?.prefetch,
        cursor: matches.length > limit ? cursorAfter(set, query, matches[limit - 1]) : null,
      };
    });
  }

  /** The matches of a query in bounded batches. With `idsOnly`, loads only what the filter needs. */
  async *steps(
    input: unknown,
    options = QUERY_OPTIONS,
    idsOnly = false,
    links?: readonly ParentLink[],
  ): AsyncGenerator<Found> {
    const memo = new QueryMemo(true);
    let after: ResultPosition | undefined;
    for (let seen = 0, done = false; !done;) {
      yield await this.table.attempt(async (layout) => {
        const query = this.parse(layout, input, options);
        const select = idsOnly ? layout.keyPositions : query.select;
        const remaining = query.offset + query.limit - seen;
        const limit = Math.min(remaining, BATCH_SIZE);
        const readAhead = Math.min(remaining - limit, MAX_BUFFERED);
        const slice = { after, offset: 0, limit, readAhead, resumable: true };
        const wanted: Wanted | undefined = links && { links };
        const matches = await this.run(
          this.recordSet(layout),
          { ...query, select },
          slice,
          memo,
          wanted,
        );
        const records = recordsOf(matches.slice(Math.max(query.offset - seen, 0)));
        seen += matches.length;
        after = matches.at(-1);
        done = matches.length < limit || matches.length >= remaining;
        return { layout, records, select, prefetch: wanted?.prefetch };
      });
    }
  }

  async count(input: unknown): Promise<number> {
    const counted = await this.table.attempt(async (layout) => {
      const query = this.parse(layout, input, FILTER_OPTIONS);
      return countFromIndex(this.recordSet(layout), this.querySchema(layout), query, this.sweeper);
    });
    if (counted !== undefined) return counted;
    let total = 0;
    for await (const { records } of this.steps(input, FILTER_OPTIONS, true))
      total += records.length;
    return total;
  }

  /** The matches of a query, and their number without its `limit` and `offset`. */
  async findAndCount(input: unknown, links?: readonly ParentLink[]): Promise<[Found, number]> {
    const { limit, offset } = this.parse(this.table.layout, input, QUERY_OPTIONS);
    if (limit === Infinity && offset === 0) {
      const found = await this.find(input, Infinity, links);
      return [found, found.records.length];
    }
    const { where, search, scan, withDeleted } = input as Filter<unknown>;
    return Promise.all([
      this.find(input, Infinity, links),
      this.count({ where, search, scan, withDeleted }),
    ]);
  }

  /** Describes the plan of `find` or, if the query has a `cursor` (even null), of `page`. */
  explain(input: unknown): Promise<Explanation> {
    return this.table.attempt(async (layout) => {
      const parsed = this.parse(layout, input, PAGE_OPTIONS);
      const [set, cursor] = [this.recordSet(layout), cursorOf(input)];
      const query = cursor === undefined ? parsed : withSafeOrder(this.querySchema(layout), parsed);
      const slice = cursor === undefined ? findSlice(query) : pageSlice(set, query, cursor);
      return this.describe(set, query, slice);
    });
  }

  protected parse(layout: Layout, input: unknown, options: readonly string[]): ParsedQuery {
    return parseQuery(this.querySchema(layout), input, options);
  }

  /** As `search`. For an order by score it first needs the statistics, which each position then carries. */
  private run(
    set: RecordSet,
    query: ParsedQuery,
    slice: ResultSlice,
    memo = new QueryMemo(),
    wanted?: Wanted,
  ): Promise<QueryMatch[]> {
    const computed = query.order?.[0].computed;
    if (computed?.kind !== 'relevance') return this.search(set, query, slice, memo, wanted);
    const { after } = slice;
    const known = after && Promise.resolve(parseStatistics(after.index));
    return (known ?? readStatistics(set, computed.search, memo)).then(async (statistics) => {
      const order = bestFirst(this.querySchema(set.layout), computed.search, statistics);
      const matches = await this.search(set, { ...query, order }, slice, memo, wanted);
      const index = statistics.join();
      return matches.map((match) => ({ ...match, index }));
    });
  }

  /** One slice of a query's result. It has fewer matches than were asked for only at the end. */
  protected search(
    set: RecordSet,
    given: ParsedQuery,
    slice: ResultSlice,
    memo = new QueryMemo(),
    wanted?: Wanted,
  ): Promise<QueryMatch[]> {
    const query = withinTenant(given, set);
    const loader = new RecordLoader(set, this.querySchema(set.layout), query, memo, wanted?.links);
    if (wanted) wanted.prefetch = loader.prefetch;
    const executor = new QueryExecutor(loader);
    return this.withPlan(set.layout, query, slice, (plan) => executor.execute(plan)).then(
      (matches) => {
        const sweeping = loader.missing && this.sweeper.reportMissing(loader.missing);
        return sweeping ? sweeping.then(() => matches) : matches;
      },
    );
  }

  protected describe(set: RecordSet, query: ParsedQuery, slice: ResultSlice): Promise<Explanation> {
    const { layout } = set;
    return this.withPlan(layout, withinTenant(query, set), slice, (plan) =>
      explainPlan(set, this.querySchema(layout), plan),
    );
  }

  protected withPlan<T>(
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

  /** The lookup of a query for one whole record, by an id or a unique value. It needs no executor. */
  private plainLookup({ layout, tenant }: RecordSet, query: ParsedQuery) {
    const { branches, order, select, offset, limit } = query;
    if (order || select || offset > 0 || limit === 0) return undefined;
    if (layout.tenantType && tenant === undefined) return undefined;
    return planSingleLookup(this.querySchema(layout), branches);
  }
}

function recordsOf(matches: readonly QueryMatch[]): Stored[] {
  return matches.map((match) => match.stored);
}
