import { END, lastPart, PAST_END, TOP } from '../indexes/member';
import { MAX_MISSING } from '../records/expiry/missing-records';
import type { RecordSet } from '../records/record-set';
import type { Row, Stored } from '../schema/codec/types';
import { matches, withinRange } from './filter';
import { lookUpIds, readAtomicScan, readSnapshot, resolveDeferred } from './index-reads';
import { listStream, mergeStreams, scanStreams, type KeyStream } from './key-stream';
import { comparator, sortKey, type Order } from './order';
import type { ParsedQuery } from './parse';
import {
  MAX_SNAPSHOT,
  type ConcatNode,
  type IndexScan,
  type LookupNode,
  type OrderedScan,
  type PlanNode,
  type QueryPlan,
  type ResultPosition,
  type Search,
  type SnapshotNode,
  type SortIdsNode,
  type SortNode,
  type SortTiesNode,
} from './plan';
import { defer, planQuery } from './planner';
import type { QuerySchema } from './query-schema';
import { point, type ValueRange } from './ranges';

/** A matching record. Its `key` may be empty unless the search is resumable. */
export interface QueryMatch extends ResultPosition {
  readonly stored: Stored;
}

/** The most records that are loaded at once. */
export const BATCH_SIZE = 256;

/**
 * Runs the plans of one query under one layout. Indexes only supply candidates: each record is
 * tested against the filter as loaded, so nothing deleted, expired or changed is returned.
 */
export class QueryExecutor {
  /** The top-level fields to load: those selected, filtered or sorted on. Undefined for all. */
  private readonly fields: readonly number[] | undefined;
  /** Ids that an ordered index gave, and that have no record. */
  missing: string[] | undefined;

  constructor(
    readonly set: RecordSet,
    private readonly schema: QuerySchema,
    readonly query: ParsedQuery,
  ) {
    const { select, branches, order } = query;
    if (!select) return;
    const compared = [...branches.flat().map(({ column }) => column), ...(order ?? [])];
    const all = new Set([...select, ...compared.map(({ path }) => path.positions[0])]);
    this.fields = [...all].sort((a, b) => a - b);
  }

  /** Returns fewer matches than the slice asked for only at the end of the result. */
  execute(plan: QueryPlan): Promise<QueryMatch[]> {
    if (plan.kind === 'skip') return this.skip(plan);
    const { input, offset, limit } = plan;
    if (limit === 0) return Promise.resolve([]);
    // The commonest query, by an id or a unique value, is spared a promise.
    const single = input.kind === 'lookup' && input.lookup.values.length === 1;
    if (single && offset === 0) return this.lookup(input);
    return this.run(input).then((found) =>
      offset === 0 && found.length <= limit ? found : found.slice(offset, offset + limit),
    );
  }

  private async skip(first: QueryPlan): Promise<QueryMatch[]> {
    let plan = first;
    while (plan.kind === 'skip') {
      const after = (await this.run(plan.input)).at(plan.count - 1);
      if (!after) return [];
      plan = planQuery(this.schema, this.query, { ...plan.rest, after });
    }
    return this.execute(plan);
  }

  private run(node: PlanNode): Promise<QueryMatch[]> {
    switch (node.kind) {
      case 'lookup':
        return this.lookup(node);
      case 'walk': {
        const { search, scans, order } = node;
        return this.loadInOrder(search, order, this.walk(scans, order, search.after));
      }
      case 'sortTies':
        return this.sortTies(node);
      case 'sort':
        return this.sort(node);
      case 'sortIds':
        return this.sortIds(node);
      case 'snapshot':
        return this.snapshot(node);
      case 'concat':
        return this.concat(node);
      case 'deferred':
        return resolveDeferred(this.set, this.schema, node).then((next) => this.run(next));
    }
  }

  private lookup({ search, lookup }: LookupNode): Promise<QueryMatch[]> {
    if (search.resumable || lookup.values.length > 1) {
      return this.sort({ kind: 'sort', search, inputs: [lookup], order: this.schema.idOrder });
    }
    return this.load(search, lookUpIds(this.set, lookup));
  }

  private async concat({ inputs, limit }: ConcatNode): Promise<QueryMatch[]> {
    let found: QueryMatch[] = [];
    for (const { search } of inputs) {
      if (found.length >= limit) break;
      found = found.concat(await this.run(defer({ ...search, limit: limit - found.length })));
    }
    return found;
  }

  private async snapshot(node: SnapshotNode): Promise<QueryMatch[]> {
    const { search, fallback } = node;
    // The filter may reject some records, so each retry reads a longer start of the scan.
    for (
      let count = Math.min(search.limit, MAX_SNAPSHOT);
      ;
      count = Math.min(count * 8, MAX_SNAPSHOT)
    ) {
      const members = await readSnapshot(this.set, node, count);
      if (!members) break;
      const found = await this.load(search, [...new Set(this.idsOf(members))], true);
      if (found.length >= search.limit || members.length < count) return found;
      if (count === MAX_SNAPSHOT) break;
    }
    return this.run(fallback);
  }

  private async sort({ search, inputs, order }: SortNode): Promise<QueryMatch[]> {
    const { after, branch, index } = search;
    const compare = comparator(order);
    const keep = search.limit + search.readAhead;
    let found = new Map<string, QueryMatch>();
    const best = () => [...found].sort(([, a], [, b]) => compare(a.key, b.key)).slice(0, keep);
    for (const input of inputs) {
      const candidates = await this.candidateIds(input);
      for (let ids; (ids = await candidates.take(BATCH_SIZE)).length > 0;) {
        const records = await this.set.layout.records.load(ids, this.fields);
        if (input.kind !== 'lookup') this.noteMissing(ids, records);
        for (let i = 0; i < records.length; i++) {
          const stored = records[i];
          if (!stored || !this.accepts(search, stored.row)) continue;
          const key = sortKey(order, stored.row);
          if (after === undefined || compare(key, after) > 0) {
            found.set(ids[i], { stored, key, branch, index });
          }
        }
        if (found.size > keep * 2 + BATCH_SIZE) found = new Map(best());
      }
    }
    return best().map(([, match]) => match);
  }

  private async candidateIds(input: SortNode['inputs'][number]): Promise<KeyStream> {
    if (input.kind === 'lookup') return listStream(await lookUpIds(this.set, input));
    if (input.kind === 'atomicScan') {
      const members = await readAtomicScan(this.set, input);
      return members ? listStream(this.idsOf(members)) : this.candidateIds(input.fallback);
    }
    const members = this.scan(input, false, undefined);
    return { take: async (count) => this.idsOf(await members.take(count)) };
  }

  private async sortIds({ search, input, order }: SortIdsNode): Promise<QueryMatch[]> {
    const { after, limit, readAhead } = search;
    const members = await readAtomicScan(this.set, input);
    if (!members) {
      return this.loadInOrder(search, order, this.scan(input.fallback, order[0].descending, after));
    }
    const compare = comparator(order);
    const idParts = new Set(members.map(lastPart));
    const keys = [...idParts].filter((key) => after === undefined || compare(key, after) > 0);
    return this.loadInOrder(search, order, listStream(keys.sort(compare)), limit + readAhead);
  }

  /** Reads a batch of the first column's values, searches the range that they cover, and repeats. */
  private async sortTies(node: SortTiesNode): Promise<QueryMatch[]> {
    const { search, scans, order } = node;
    const { descending } = order[0];
    const valueOf = (key: string) => key.slice(0, key.indexOf(END));
    const edge = (value: string, past: boolean) => value + (past === descending ? END : PAST_END);
    let found: QueryMatch[] = [];
    // The edge between the values already searched and those to come.
    let start = search.after === undefined ? undefined : edge(valueOf(search.after), false);
    while (found.length < search.limit) {
      const limit = search.limit - found.length;
      const count = Math.min(Math.max(limit + 1, 16), BATCH_SIZE);
      const values = (await this.walk(scans, order, start).take(count)).map(valueOf);
      if (values.length === 0) break;
      const last = values[count - 1] as string | undefined;
      if (last === values[0]) {
        found = found.concat(await this.searchValue(node, last, limit));
        start = edge(last, true);
        continue;
      }
      // The batch may hold only some ties of its last value, so that value waits for the next round.
      const end = last === undefined ? undefined : edge(last, false);
      const [min = '', max = TOP] = descending ? [end, start] : [start, end];
      const inRange = defer({ ...restrict(node, { min, max }), limit, inMemory: true });
      found = found.concat(await this.run(inRange));
      if (end === undefined) break;
      start = end;
    }
    return found;
  }

  /** Searches the ties of one value of the first column, which the remaining columns put in order. */
  private async searchValue(node: SortTiesNode, value: string, limit: number) {
    const range = point(value);
    const prefix = range.min;
    const search = restrict(node, range);
    const after = search.after?.startsWith(prefix) ? search.after.slice(prefix.length) : undefined;
    const found = await this.run(defer({ ...search, order: node.order.slice(1), after, limit }));
    return found.map((match) => ({ ...match, key: prefix + match.key }));
  }

  private walk(scans: readonly OrderedScan[], [{ descending }]: Order, after: string | undefined) {
    const streamsOf = ({ scan, from }: OrderedScan) =>
      scanStreams(this.set, scan, from, descending, after);
    return mergeStreams(
      scans.length === 1 ? streamsOf(scans[0]) : scans.flatMap(streamsOf),
      descending,
    );
  }

  private scan(scan: IndexScan, reverse: boolean, after: string | undefined): KeyStream {
    return mergeStreams(scanStreams(this.set, scan, 0, reverse, after), reverse);
  }

  /** Loads the records of a stream of sort keys, until `limit` of them match. */
  private async loadInOrder(search: Search, order: Order, stream: KeyStream, limit = search.limit) {
    const { branch, index } = search;
    const found: QueryMatch[] = [];
    for (let count = Math.min(limit, BATCH_SIZE); found.length < limit;) {
      const keys = await stream.take(count);
      const ids = this.idsOf(keys);
      const records = await this.set.layout.records.load(ids, this.fields);
      this.noteMissing(ids, records);
      for (let i = 0; i < records.length && found.length < limit; i++) {
        const stored = records[i];
        // A different sort key means that the record has moved, or that this is a later array element.
        if (stored && this.accepts(search, stored.row) && sortKey(order, stored.row) === keys[i]) {
          found.push({ stored, key: keys[i], branch, index });
        }
      }
      if (keys.length < count) break;
      count = Math.min(count * 2, BATCH_SIZE);
    }
    return found;
  }

  /** Loads the matches among some ids, for a search that needs no sort keys. */
  private async load(
    search: Search,
    source: string[] | Promise<string[]>,
    fromIndex = false,
  ): Promise<QueryMatch[]> {
    const { branch, index } = search;
    const found: QueryMatch[] = [];
    const ids = await source;
    const records = await this.set.layout.records.load(ids, this.fields);
    if (fromIndex) this.noteMissing(ids, records);
    for (const stored of records) {
      if (stored && this.accepts(search, stored.row))
        found.push({ stored, key: '', branch, index });
    }
    return found;
  }

  private noteMissing(ids: readonly string[], records: readonly (Stored | null)[]): void {
    for (let i = 0; i < records.length; i++) {
      if (!records[i] && (this.missing ??= []).length < MAX_MISSING) this.missing.push(ids[i]);
    }
  }

  private accepts(search: Search, row: Row): boolean {
    const { schema, query } = this;
    for (let i = 0; i < search.branch; i++)
      if (matches(schema, query.branches[i], row)) return false;
    for (const branch of search.branches) if (matches(schema, branch, row)) return true;
    return false;
  }

  private idsOf(members: readonly string[]): string[] {
    return members.map((member) => this.set.idOfMember(member));
  }
}

/** A node's search, limited to the records whose first sorted column is in a range. */
function restrict({ search, order }: SortTiesNode, range: ValueRange): Search {
  return { ...search, branches: withinRange(search.branches, order[0], range) };
}
