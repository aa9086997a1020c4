import { ValidationError } from '../common/errors';
import { idOfMember } from '../indexes/member';
import type { Row, Stored } from '../schema/codec/types';
import { idsOf, MAX_SNAPSHOT, narrowest, snapshotOf } from './access';
import type { Columns } from './columns';
import { matches, type Branch } from './filter';
import { merged, scanStreams } from './key-stream';
import { OrderedSearch, type Hit, type Scope } from './ordered-search';
import type { ParsedQuery } from './parse';
import {
  isServed,
  isSteady,
  naturalOrder,
  planLookup,
  planScan,
  unindexed,
  type Access,
  type Scan,
} from './planner';

/** A place in a query's result. Without an order, branches come in turn, each in its index's. */
export interface Place {
  readonly key: string;
  readonly branch: number;
  readonly index: string;
}

export interface Match extends Place {
  readonly stored: Stored;
}

/** Runs one query under one layout. It keeps nothing between calls: a place says where to go on. */
export class Search {
  private readonly positions: readonly number[] | undefined;

  constructor(
    private readonly columns: Columns,
    private readonly query: ParsedQuery,
  ) {
    const { select, branches, order = [] } = query;
    if (!select) return;
    const compared = [...branches.flat().map(({ column }) => column), ...order];
    const all = new Set([...select, ...compared.map(({ path }) => path.positions[0])]);
    this.positions = [...all].sort((a, b) => a - b);
  }

  /** Refuses a query that would read every record without leave to. */
  assertIndexed(): Promise<never> | undefined {
    const { columns } = this;
    const { branches, order, scan } = this.query;
    const open = scan
      ? undefined
      : branches.find((b) => !isServed(columns, b, order, columns.ready));
    if (!open) return undefined;
    // The schema may have changed, as it does when the index has been built.
    const refusal = unindexed(columns, open, order);
    return columns.layout.partitions.confirmEpoch().then(() => Promise.reject(refusal));
  }

  /** The first `wanted` records, for a caller who will not go on from there. */
  async first(wanted: number): Promise<Stored[]> {
    const { columns } = this;
    const { branches, order } = this.query;
    let access: Access | undefined;
    if (!order && branches.length === 1) {
      const lookup = planLookup(columns, branches[0]);
      if (lookup?.values.length === 1) return this.accepted(await idsOf(columns.layout, lookup));
      await this.assertIndexed();
      access = lookup ?? (await narrowest(columns, branches[0]));
      if (access.kind === 'scan' && !isSteady(access, branches[0])) {
        const records = await this.fromSnapshot(access, wanted);
        if (records) return records;
      }
    }
    const hits = await (access
      ? this.inBranch(0, access, undefined, wanted, 0)
      : this.next(wanted));
    return hits.map((hit) => hit.stored);
  }

  /** The `wanted` matches after a place, and up to `surplus` more. Fewer only at the end. */
  async next(wanted: number, after?: Place, surplus = 0): Promise<Match[]> {
    const { columns } = this;
    const { branches, order } = this.query;
    await this.assertIndexed();
    if (order) {
      const accepts = (row: Row) => branches.some((branch) => matches(columns, branch, row));
      const scope = { columns, positions: this.positions, accepts, surplus };
      const hits = await new OrderedSearch(scope, order, after?.key).find(branches, wanted);
      return hits.map(({ stored, key }) => ({ stored, key, branch: 0, index: '' }));
    }
    const found: Match[] = [];
    for (let at = after?.branch ?? 0; at < branches.length && found.length < wanted; at++) {
      const place = at === after?.branch ? after : undefined;
      const access = this.resume(branches[at], place) ?? (await narrowest(columns, branches[at]));
      const index = access.index.name;
      const hits = await this.inBranch(at, access, place?.key, wanted - found.length, surplus);
      for (const { stored, key } of hits) found.push({ stored, key, branch: at, index });
    }
    return found;
  }

  /** The access that a place was reached by, since its key means nothing in another. */
  private resume(branch: Branch, place: Place | undefined): Access | undefined {
    if (!place) return undefined;
    const { columns } = this;
    const lookup = planLookup(columns, branch);
    if (lookup?.index.name === place.index) return lookup;
    const index = [columns.idIndex, ...columns.ready].find(({ name }) => name === place.index);
    if (index?.ordered) return planScan(index, branch);
    throw staleCursor(columns.entity);
  }

  private inBranch(
    at: number,
    access: Access,
    after: string | undefined,
    wanted: number,
    surplus: number,
  ): Promise<Hit[]> {
    const { columns, positions } = this;
    const branch = this.query.branches[at];
    const earlier = this.query.branches.slice(0, at);
    const accepts = (row: Row) =>
      matches(columns, branch, row) && !earlier.some((other) => matches(columns, other, row));
    const scope: Scope = { columns, positions, accepts, surplus };
    if (access.kind === 'scan' && isSteady(access, branch)) {
      const keys = merged(scanStreams(columns.layout, access, access.pinned, false, after), false);
      return new OrderedSearch(scope, naturalOrder(access, branch), after).follow(keys, wanted);
    }
    const byId = new OrderedSearch(scope, [{ ...columns.id, descending: false }], after);
    return byId.find([branch], wanted, { sort: 'memory', accesses: [access] });
  }

  private async accepted(ids: readonly string[]): Promise<Stored[]> {
    const { columns } = this;
    const [branch] = this.query.branches;
    const records = await columns.layout.records.load(ids, this.positions);
    return records.filter((one): one is Stored => !!one && matches(columns, branch, one.row));
  }

  /** The first records of a scan that is not steady, if one atomic read of it holds enough. */
  private async fromSnapshot(scan: Scan, wanted: number): Promise<Stored[] | undefined> {
    const { layout } = this.columns;
    for (let limit = Math.min(wanted, MAX_SNAPSHOT); ; limit = Math.min(limit * 8, MAX_SNAPSHOT)) {
      const members = await snapshotOf(layout, scan, limit);
      if (!members || (members.length === MAX_SNAPSHOT && wanted > MAX_SNAPSHOT)) return undefined;
      const ids = new Set(members.map((member) => idOfMember(layout.idType, member)));
      const records = await this.accepted([...ids]);
      if (records.length >= wanted || members.length < limit) return records.slice(0, wanted);
      if (limit === MAX_SNAPSHOT) return undefined;
    }
  }
}

function staleCursor(entity: string): Error {
  const message = `The cursor follows an index that ${entity} no longer has; start from the first page.`;
  return new ValidationError(message, { entity });
}
