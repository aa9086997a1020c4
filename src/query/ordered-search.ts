import { END, idOfMember, PAST_END, TOP } from '../indexes/member';
import type { Row, Stored } from '../schema/codec/types';
import { idsOf, MAX_SNAPSHOT, sizeOf, snapshotOf } from './access';
import type { Columns } from './columns';
import { matches, narrowed, satisfiable, type Branch } from './filter';
import { listStream, merged, scanStreams, type KeyStream } from './key-stream';
import { comparator, sortKey, type Order } from './order';
import { isSteady, planScan, type Access, type Guide, type Scan } from './planner';
import { point, type Span } from './spans';
import { chooseStrategy, inMemory, type Strategy } from './strategy';

/** A record that matches, and its place in the order. */
export interface Hit {
  readonly stored: Stored;
  readonly key: string;
}

/** What every part of one query shares. */
export interface Scope {
  readonly columns: Columns;
  /** The top-level fields to load; all, if undefined. */
  readonly positions: readonly number[] | undefined;
  /** Whether a record, as it now is, belongs in the result. */
  readonly accepts: (row: Row) => boolean;
  /** How many hits beyond those wanted are welcome, where finding them again would be costly. */
  readonly surplus: number;
}

/** The most records that are loaded in one step. */
const STEP = 256;
/** Loading a record costs about as much as reading this many members. */
const MEMBERS_PER_RECORD = 16;

/**
 * Finds the records that follow a place in one order. Indexes only say where to look: each record
 * is judged as it is when loaded, so nothing deleted, expired or changed is returned.
 */
export class OrderedSearch {
  constructor(
    private readonly scope: Scope,
    private readonly order: Order,
    /** The sort key of the last record that has been returned. */
    private readonly after: string | undefined,
  ) {}

  /** The next `wanted` hits. It gives fewer only at the end. */
  async find(branches: readonly Branch[], wanted: number, chosen?: Strategy): Promise<Hit[]> {
    const { columns, surplus } = this.scope;
    const strategy =
      chosen ?? (await chooseStrategy(columns, branches, this.order, Math.max(wanted, surplus)));
    if (strategy.sort === 'memory') return this.sort(branches, strategy.accesses, wanted);
    if (strategy.sort === 'ties') return this.sortTies(branches, strategy.guides, wanted);
    return this.follow(this.walk(strategy.guides, this.after), wanted);
  }

  /** Loads the records of sort keys, in their order. */
  async follow(keys: KeyStream, wanted: number): Promise<Hit[]> {
    const { columns, positions, accepts } = this.scope;
    const { layout } = columns;
    const hits: Hit[] = [];
    for (let count = Math.min(wanted, STEP); hits.length < wanted;) {
      const some = await keys.take(count);
      const ids = some.map((key) => idOfMember(layout.idType, key));
      const records = await layout.records.load(ids, positions);
      for (let i = 0; i < records.length && hits.length < wanted; i++) {
        const stored = records[i];
        // A record whose key is another has moved, or is met here by a later element of an array.
        if (stored && accepts(stored.row) && sortKey(this.order, stored.row) === some[i]) {
          hits.push({ stored, key: some[i] });
        }
      }
      if (some.length < count) break;
      count = Math.min(count * 2, STEP);
    }
    return hits;
  }

  private walk(guides: readonly Guide[], after: string | undefined): KeyStream {
    const { layout } = this.scope.columns;
    const { descending } = this.order[0];
    const streams = guides.flatMap(({ scan, from }) =>
      scanStreams(layout, scan, from, descending, after),
    );
    return merged(streams, descending);
  }

  /** Loads all that the accesses find, keeping only the first in order. */
  private async sort(branches: readonly Branch[], accesses: readonly Access[], wanted: number) {
    const { columns, positions, accepts, surplus } = this.scope;
    const { order, after } = this;
    const [only] = accesses;
    if (order.length === 1 && accesses.length === 1 && only.kind === 'scan') {
      if (!isSteady(only, branches[0])) return this.followIds(only, branches[0], wanted);
    }
    const compare = comparator(order);
    const keep = wanted + surplus;
    let found = new Map<unknown, Hit>();
    const best = () => [...found].sort(([, a], [, b]) => compare(a.key, b.key)).slice(0, keep);
    const consider = async (ids: string[]) => {
      const records = await columns.layout.records.load(ids, positions);
      records.forEach((stored, i) => {
        if (!stored || !accepts(stored.row)) return;
        const key = sortKey(order, stored.row);
        if (after === undefined || compare(key, after) > 0) found.set(ids[i], { stored, key });
      });
      if (found.size > keep * 2 + STEP) found = new Map(best());
    };
    for (const [i, access] of accesses.entries()) {
      const ids = await this.candidates(access, branches[i]);
      for (let some = await ids.take(STEP); some.length > 0; some = await ids.take(STEP)) {
        await consider(some);
      }
    }
    return best().map(([, hit]) => hit);
  }

  /** Ids, among them every one that matches a branch. */
  private async candidates(access: Access, branch: Branch): Promise<KeyStream> {
    const { layout, idIndex } = this.scope.columns;
    if (access.kind === 'lookup') return listStream(await idsOf(layout, access));
    const steady = isSteady(access, branch, this.order);
    const members = steady ? undefined : await this.snapshot(access);
    const scan = steady ? access : planScan(idIndex, branch);
    const keys = members
      ? listStream(members)
      : merged(scanStreams(layout, scan, 0, false, undefined), false);
    return { take: async (n) => (await keys.take(n)).map((key) => idOfMember(layout.idType, key)) };
  }

  /** All the members of a scan that is not steady, if one atomic step can read them. */
  private async snapshot(scan: Scan): Promise<string[] | undefined> {
    const { layout } = this.scope.columns;
    if ((await sizeOf(layout, scan, MAX_SNAPSHOT)) >= MAX_SNAPSHOT) return undefined;
    const members = await snapshotOf(layout, scan, MAX_SNAPSHOT);
    return members && members.length < MAX_SNAPSHOT ? members : undefined;
  }

  /** A scan that is not steady, in the order of ids: from a snapshot, or by a walk over all ids. */
  private async followIds(scan: Scan, branch: Branch, wanted: number): Promise<Hit[]> {
    const { columns, surplus } = this.scope;
    const { after, order } = this;
    const allIds = planScan(columns.idIndex, branch);
    const [size, all] = await Promise.all([
      sizeOf(columns.layout, scan, MAX_SNAPSHOT),
      sizeOf(columns.layout, allIds, MAX_SNAPSHOT * 100),
    ]);
    const walked = (wanted + surplus) * (all / size - 1);
    const members = walked * MEMBERS_PER_RECORD < size ? undefined : await this.snapshot(scan);
    if (!members) {
      return this.follow(this.walk([{ scan: allIds, from: 0, complete: true }], after), wanted);
    }
    const compare = comparator(order);
    const ids = new Set(members.map((member) => member.slice(member.lastIndexOf(END) + 1)));
    const keys = [...ids].filter((key) => after === undefined || compare(key, after) > 0);
    return this.follow(listStream(keys.sort(compare)), wanted + surplus);
  }

  /**
   * Where indexes give only the order's first column: takes the values of that column a few at a
   * time, and searches each such span by itself.
   */
  private async sortTies(branches: readonly Branch[], guides: readonly Guide[], wanted: number) {
    const { descending } = this.order[0];
    const valueOf = (key: string) => key.slice(0, key.indexOf(END));
    const edge = (part: string, past: boolean) => part + (past === descending ? END : PAST_END);
    let hits: Hit[] = [];
    // Where the values that have been searched end.
    let start = this.after === undefined ? undefined : edge(valueOf(this.after), false);
    while (hits.length < wanted) {
      const missing = wanted - hits.length;
      const count = Math.min(Math.max(missing + 1, 16), STEP);
      const values = (await this.walk(guides, start).take(count)).map(valueOf);
      if (values.length === 0) break;
      const last = values[count - 1] as string | undefined;
      if (last === values[0]) {
        hits = hits.concat(await this.withinValue(branches, last, missing));
        start = edge(last, true);
        continue;
      }
      const end = last === undefined ? undefined : edge(last, false);
      const [min = '', max = TOP] = descending ? [end, start] : [start, end];
      hits = hits.concat(await this.withinSpan(branches, { min, max }, missing));
      if (end === undefined) break;
      start = end;
    }
    return hits;
  }

  private async withinSpan(branches: readonly Branch[], span: Span, wanted: number) {
    const { scope, some } = this.narrow(branches, span);
    const search = new OrderedSearch(scope, this.order, this.after);
    return search.find(some, wanted, await inMemory(scope.columns, some));
  }

  /** Among the records with one value in the first column, the other columns give the order. */
  private async withinValue(branches: readonly Branch[], part: string, wanted: number) {
    const span = point(part);
    const { scope, some } = this.narrow(branches, span);
    const after = this.after?.startsWith(span.min) ? this.after.slice(span.min.length) : undefined;
    const hits = await new OrderedSearch(scope, this.order.slice(1), after).find(some, wanted);
    return hits.map(({ stored, key }) => ({ stored, key: span.min + key }));
  }

  /** The search for the records whose first column is in a span. */
  private narrow(branches: readonly Branch[], span: Span): { scope: Scope; some: Branch[] } {
    const condition = { column: this.order[0], spans: [span], negated: false, source: undefined };
    const { columns, accepts } = this.scope;
    return {
      scope: {
        ...this.scope,
        accepts: (row) => accepts(row) && matches(columns, [condition], row),
      },
      some: branches.map((branch) => narrowed(branch, condition)).filter(satisfiable),
    };
  }
}
