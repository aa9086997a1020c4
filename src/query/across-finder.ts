import type { Layout } from '../records/layout';
import { RecordSet } from '../records/record-set';
import { AcrossOrder } from './across-order';
import { withinRange } from './condition';
import { Finder } from './finder';
import type { QueryMatch } from './loader';
import type { Order } from './order';
import { FILTER_OPTIONS, parseQuery, type ParsedQuery } from './parse';
import type { ResultPosition, ResultSlice } from './plan';
import { MAX_BUFFERED } from './planner';
import { isLiveCondition } from './soft-delete';
import { withoutTenant } from './tenant-query';
import { TenantCursor } from './tenants';
import type { Explanation } from './types';

/** The most tenants that are searched at once. */
const MAX_WIDTH = 256;

/**
 * Runs queries over every tenant of an entity. Each index starts with the tenant, so it finds the
 * tenants in the id index, and runs the query in each.
 */
export class AcrossFinder extends Finder {
  override async count(input: unknown): Promise<number> {
    const { table, sweeper } = this;
    const total = await table.attempt(async (layout) => {
      const schema = this.querySchema(layout);
      const query = parseQuery(schema, input, FILTER_OPTIONS);
      // With no filter, the size of the whole id index is the answer.
      if (query.branches.length === 1 && query.branches[0].every(isLiveCondition)) return undefined;
      await this.assertIndexed(new RecordSet(layout), query);
      const tenants = new TenantCursor(layout, schema, query.branches);
      let sum = 0;
      for (let sets; (sets = await tenants.take(MAX_WIDTH)).length > 0;) {
        const counts = sets.map(({ tenant }) => new Finder(table, sweeper, tenant).count(input));
        for (const count of await Promise.all(counts)) sum += count;
      }
      return sum;
    });
    return total ?? super.count(input);
  }

  /** Ids repeat between tenants, so a `select` always has the partition key. */
  protected override parse(layout: Layout, input: unknown, options: readonly string[]) {
    const query = super.parse(layout, input, options);
    const key = this.querySchema(layout).partitionKey?.path.positions[0];
    if (!query.select || key === undefined || query.select.includes(key)) return query;
    const positions = [...query.select, key].sort((a, b) => a - b);
    return { ...query, select: Object.assign(positions, { nested: query.select.nested }) };
  }

  protected override async search(all: RecordSet, query: ParsedQuery, slice: ResultSlice) {
    await this.assertIndexed(all, query);
    let { after, offset } = slice;
    const take = (count: number) =>
      query.order
        ? this.merge(all, query, query.order, after, count)
        : this.concat(all, query, after, count);
    if (slice.limit === 0) return [];
    for (; offset > MAX_BUFFERED; offset -= MAX_BUFFERED) {
      after = (await take(MAX_BUFFERED)).at(MAX_BUFFERED - 1);
      if (!after) return [];
    }
    return (await take(offset + slice.limit + slice.readAhead)).slice(offset);
  }

  /** Describes the plan of the first tenant. */
  protected override async describe(
    all: RecordSet,
    query: ParsedQuery,
    slice: ResultSlice,
  ): Promise<Explanation> {
    const { layout } = all;
    const tenants = new TenantCursor(layout, this.querySchema(layout), query.branches);
    const [first = all] = await tenants.take(1);
    return super.describe(first, withoutTenant(query), { ...slice, after: undefined });
  }

  /** Refuses a query that no index serves, whether or not there is a tenant to run it in. */
  private assertIndexed({ layout }: RecordSet, query: ParsedQuery): Promise<void> {
    const slice = { offset: 0, limit: 1, readAhead: 0, resumable: false };
    return this.withPlan(layout, withoutTenant(query), slice, () => Promise.resolve());
  }

  /** With no `orderBy`, gives the matches of one tenant after those of another. */
  private async concat(
    { layout }: RecordSet,
    query: ParsedQuery,
    after: ResultPosition | undefined,
    count: number,
  ): Promise<QueryMatch[]> {
    const resumed = after && new RecordSet(layout, after.tenant);
    let found = resumed ? await this.searchTenant(resumed, query, after, count) : [];
    const schema = this.querySchema(layout);
    const tenants = new TenantCursor(layout, schema, query.branches, resumed?.prefix);
    for (let width = 1, sets; found.length < count && (sets = await tenants.take(width)).length;) {
      const wanted = count - found.length;
      const lists = sets.map((set) => this.searchTenant(set, query, undefined, wanted));
      const more = (await Promise.all(lists)).flat();
      found = found.concat(more);
      // Each tenant may give all that is wanted, so many are searched at once only if few match.
      if (more.length * 4 <= wanted) width = Math.min(width * 2, MAX_WIDTH);
    }
    return found.slice(0, count);
  }

  /** Keeps the first of every tenant's matches. Once it has enough, it asks only for earlier ones. */
  private async merge(
    { layout }: RecordSet,
    query: ParsedQuery,
    order: Order,
    after: ResultPosition | undefined,
    count: number,
  ): Promise<QueryMatch[]> {
    const schema = this.querySchema(layout);
    const across = new AcrossOrder(layout, schema, order);
    const tenants = new TenantCursor(layout, schema, query.branches);
    let found: QueryMatch[] = [];
    let { branches } = query;
    for (let width = 1, sets; (sets = await tenants.take(width)).length > 0;) {
      const narrowed = { ...query, branches };
      const lists = sets.map((set) =>
        this.searchTenant(set, narrowed, after && across.resume(after, set), count),
      );
      const more = (await Promise.all(lists)).flat();
      found = found.concat(more);
      if (more.length > 0 && found.length >= count) {
        found = across.first(found, count);
        if (!order[0].computed)
          branches = withinRange(query.branches, order[0], across.upTo(found[count - 1]));
      }
      if (more.length <= MAX_BUFFERED) width = Math.min(width * 2, MAX_WIDTH);
    }
    return across.first(found, count);
  }

  private async searchTenant(
    set: RecordSet,
    query: ParsedQuery,
    after: ResultPosition | undefined,
    limit: number,
  ): Promise<QueryMatch[]> {
    const slice = { after, offset: 0, limit, readAhead: 0, resumable: true };
    const matches = await super.search(set, query, slice);
    return matches.map((match) => ({ ...match, tenant: set.tenant }));
  }
}
