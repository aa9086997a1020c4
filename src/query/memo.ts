import type { Branch } from './condition';
import type { Order } from './order';
import type { IndexScan, Members, Search } from './plan';

/** Text that is the same for two scans of the same members. */
export function nameOfScan({ index, ranges }: Members): string {
  return JSON.stringify([index.name, ranges.map(({ min, max }) => [min, max])]);
}

/** A filter and an order as plain data, which is the same however they were written. */
export function canonicalQuery(branches: readonly Branch[], order: Order | undefined): unknown[] {
  const filter = branches.map((branch) =>
    branch
      .map(({ column, negated, ranges, test }) =>
        JSON.stringify([
          column.path.name,
          negated,
          test?.name ?? ranges.map(({ min, max }) => [min, max]),
        ]),
      )
      .sort(),
  );
  return [
    filter,
    order?.map(({ path, descending, computed }) => [computed?.kind ?? path.name, descending]),
  ];
}

function nameOfSearch({ branch, branches, order }: Search): string {
  return JSON.stringify([branch, canonicalQuery(branches, order)]);
}

/** The id parts of a scan's members. Undefined if they are too many to hold. */
type IdSet = ReadonlySet<string> | undefined;

/** The sort keys of the matches that a search has found, and has not yet returned. */
export interface SortedRest {
  readonly keys: readonly string[];
  readonly order: Order;
  /** The `index` of their positions. */
  readonly index: string;
  /** The scan that they came from, if they have not been checked against the other conditions. */
  readonly scan?: IndexScan;
}

/**
 * What one query has learnt. A query that is read in steps keeps it, so that no step repeats the work
 * of another. All of it only says where to look: each record is still checked as it is loaded.
 */
export class QueryMemo {
  /** The records that it has loaded in vain, and the like cost of the index members that it skipped. */
  waste = 0;
  private sizes: Map<string, Promise<number>> | undefined;
  private ids: Map<string, Promise<IdSet>> | undefined;
  private tooLarge: Set<string> | undefined;
  private sorted: { name: string; rest: SortedRest } | undefined;

  /** `continues` says that later steps will ask for the rest of the result. */
  constructor(public continues = false) {}

  sizeOf(scan: Members, read: () => Promise<number>): Promise<number> {
    return once((this.sizes ??= new Map<string, Promise<number>>()), nameOfScan(scan), read);
  }

  idsOf(scan: IndexScan, read: () => Promise<IdSet>) {
    return once((this.ids ??= new Map<string, Promise<IdSet>>()), nameOfScan(scan), read);
  }

  /** Reads a scan whole, unless an earlier step found it too large for that. */
  async unlessTooLarge(scan: IndexScan, read: () => Promise<string[] | undefined>) {
    if (this.tooLarge?.has(nameOfScan(scan))) return undefined;
    const members = await read();
    if (!members) (this.tooLarge ??= new Set()).add(nameOfScan(scan));
    return members;
  }

  /** Keeps what a sort in memory has left over, in place of what an earlier one did. */
  keepSorted(search: Search, rest: SortedRest): void {
    if (this.continues) this.sorted = { name: nameOfSearch(search), rest };
  }

  sortedRest(search: Search): SortedRest | undefined {
    const { sorted } = this;
    return sorted && sorted.name === nameOfSearch(search) ? sorted.rest : undefined;
  }
}

/** A read that fails is forgotten, since the step may run again under a newer schema. */
function once<T>(known: Map<string, Promise<T>>, name: string, read: () => Promise<T>): Promise<T> {
  let result = known.get(name);
  if (!result) {
    known.set(name, (result = read()));
    result.catch(() => known.delete(name));
  }
  return result;
}
