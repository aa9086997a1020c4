/**
 * Chooses how a query runs. It does no I/O: when a choice depends on index sizes that it was not
 * given, it returns a `deferred` node that lists them.
 */
import { ValidationError } from '../common/errors';
import {
  covers,
  isCountable,
  isIndexed,
  isStable,
  naturalOrder,
  planLookup,
  planOrderedScan,
  planScan,
  planScans,
} from './access-paths';
import type { Branch } from './filter';
import type { Order } from './order';
import type { ParsedQuery } from './parse';
import {
  MAX_SNAPSHOT,
  type AtomicScan,
  type DeferredNode,
  type IndexAccess,
  type IndexScan,
  type OrderedScan,
  type PlanNode,
  type QueryPlan,
  type ResultSlice,
  type Search,
  type SizeRequest,
  type SortTiesNode,
  type WalkNode,
} from './plan';
import type { QuerySchema } from './query-schema';
import { unindexedError } from './unindexed';

/** A scan's number of members, if known. Any number over `enough` may stand for a larger one. */
export type IndexSizes = (scan: IndexScan, enough: number) => number | undefined;

const NO_SIZES: IndexSizes = () => undefined;

/** The most matches that are held in memory beyond those asked for, to skip or to read ahead. */
export const MAX_BUFFERED = 2048;
/** Index sizes are compared only up to this. */
const LARGE = 100_000;
/** Up to this many records, sorting them all is as fast as any walk. */
const FEW = 64;
/** Loading a record costs about as much as reading this many index members. */
const MEMBERS_PER_RECORD = 16;

/** Plans one slice of a query's result. Throws `UnindexedQueryError` if it needs `scan: true`. */
export function planQuery(
  schema: QuerySchema,
  query: ParsedQuery,
  slice: ResultSlice,
  sizes = NO_SIZES,
): QueryPlan {
  const { offset, limit, readAhead } = slice;
  if (offset <= MAX_BUFFERED) {
    const input = planInput(schema, query, slice, offset + limit, sizes);
    return { kind: 'limit', input, offset, limit: limit + readAhead };
  }
  const rest = { ...slice, offset: offset - MAX_BUFFERED, resumable: true };
  const input = planInput(schema, query, { ...rest, readAhead: 0 }, MAX_BUFFERED, sizes);
  return { kind: 'skip', input, count: MAX_BUFFERED, rest };
}

/** The scan whose size is a query's count, if there is one. */
export function planCount(schema: QuerySchema, { branches }: ParsedQuery): IndexScan | undefined {
  if (branches.length !== 1) return undefined;
  const [branch] = branches;
  if (branch.length === 0) return planScan(schema.idIndex, branch);
  return planScans(schema, branch).find(isCountable);
}

/** Plans one search. `deferred` nodes are resolved by calling this with the sizes that they list. */
export function planSearch(schema: QuerySchema, search: Search, sizes: IndexSizes): PlanNode {
  const { order } = search;
  return order ? planSorted(schema, search, order, sizes) : planUnsorted(schema, search, sizes);
}

export function defer(search: Search, measure: readonly SizeRequest[] = []): DeferredNode {
  return { kind: 'deferred', search, measure };
}

function planInput(
  schema: QuerySchema,
  { branches, order, scan }: ParsedQuery,
  { after, readAhead, resumable }: ResultSlice,
  limit: number,
  sizes: IndexSizes,
): PlanNode {
  const lookup = !order && !after && branches.length === 1 && planLookup(schema, branches[0]);
  for (const branch of lookup || scan ? [] : branches) {
    if (!isIndexed(schema, branch, order)) throw unindexedError(schema, branch, order);
  }
  const search: Search = {
    branches,
    order,
    branch: after?.branch ?? 0,
    index: lookup ? lookup.index.name : (after?.index ?? ''),
    after: after?.key,
    limit,
    readAhead,
    resumable,
  };
  if (lookup) return { kind: 'lookup', search, lookup };
  if (order || branches.length === 1) return planSearch(schema, search, sizes);
  // Branches are deferred, so that those which the limit never reaches cost nothing.
  const inputs = branches.slice(search.branch).map((branch, i) => {
    const start = i === 0 ? undefined : { branch: search.branch + i, index: '', after: undefined };
    return defer({ ...search, ...start, branches: [branch], resumable: true });
  });
  return { kind: 'concat', inputs, limit };
}

/** One branch with no `orderBy`, which is returned in whichever order is cheapest. */
function planUnsorted(schema: QuerySchema, given: Search, sizes: IndexSizes): PlanNode {
  const chosen = given.index ? [resumedAccess(schema, given)] : narrowest(schema, given, sizes);
  if (!Array.isArray(chosen)) return chosen;
  const [access] = chosen;
  const search = { ...given, index: access.index.name };
  if (access.kind === 'lookup') return { kind: 'lookup', search, lookup: access };
  if (isStable(access)) {
    const scans = [{ scan: access, from: access.fixedColumns, complete: true }];
    return { kind: 'walk', search, scans, order: naturalOrder(access) };
  }
  // Records move within an unstable scan, so only their ids give a position to resume from.
  if (search.resumable) return planById(schema, search, access, schema.idOrder, sizes);
  const fallback = defer({ ...search, resumable: true });
  return { kind: 'snapshot', search, scan: access, fallback };
}

/** The access that a branch began with, which it must keep for its positions to stay valid. */
function resumedAccess(schema: QuerySchema, { branches: [branch], index }: Search): IndexAccess {
  const lookup = planLookup(schema, branch);
  if (lookup?.index.name === index) return lookup;
  const scanned = schema.ready.find(
    ({ name, access }) => name === index && access.kind === 'range',
  );
  if (scanned) return planScan(scanned, branch);
  const { entity } = schema;
  const message = `The cursor follows an index that ${entity} no longer has; start from the first page.`;
  throw new ValidationError(message, { entity });
}

/** Chooses between walking indexes that give the order, and sorting the narrowest access in memory. */
function planSorted(
  schema: QuerySchema,
  search: Search,
  order: Order,
  sizes: IndexSizes,
): PlanNode {
  const scans = search.inMemory ? undefined : orderedScans(schema, search.branches, order);
  const kind = scans?.every(({ complete }) => complete) ? 'walk' : 'sortTies';
  const walk: WalkNode | SortTiesNode | undefined = scans && { kind, search, scans, order };
  if (walk?.scans.every(({ scan }) => isNarrowest(schema, scan))) return walk;

  const accesses = narrowest(schema, search, sizes);
  if (!Array.isArray(accesses)) return accesses;
  if (walk) {
    const wanted = Math.max(search.limit, search.readAhead);
    const sorted = totalSize(search, accesses, LARGE, sizes);
    if (typeof sorted !== 'number') return sorted;
    if (sorted > Math.max(FEW, Math.min(wanted, LARGE))) {
      // If matches are spread evenly, a walk finds one in every (walked / sorted) records.
      const breakEven = Math.max(sorted, (sorted * sorted) / wanted);
      const toWalk = walk.scans.map(({ scan }) => scan);
      const walked = totalSize(search, toWalk, Math.min(breakEven, LARGE * 10), sizes);
      if (typeof walked !== 'number') return walked;
      if (walked <= breakEven) return walk;
    }
  }
  return planSort(schema, search, accesses, order, sizes);
}

/** For each branch, a scan that follows the order. Undefined if a branch has none. */
function orderedScans(schema: QuerySchema, branches: readonly Branch[], order: Order) {
  const scans: OrderedScan[] = [];
  for (const branch of branches) {
    const scan = planOrderedScan(schema, branch, order);
    if (!scan) return undefined;
    scans.push(scan);
  }
  return scans;
}

/** Whether no other access can read less than a scan, whatever the sizes. */
function isNarrowest(schema: QuerySchema, scan: IndexScan): boolean {
  const { branch, used } = scan;
  if (planLookup(schema, branch)) return false;
  return (
    used.length === branch.length || planScans(schema, branch).every((other) => covers(scan, other))
  );
}

/** For each branch, the access that reads the fewest entries. */
function narrowest(
  schema: QuerySchema,
  search: Search,
  sizes: IndexSizes,
): IndexAccess[] | DeferredNode {
  const measure: SizeRequest[] = [];
  const accesses = search.branches.map((branch) => {
    const lookup = planLookup(schema, branch);
    if (lookup) return lookup;
    const scans = planScans(schema, branch);
    if (scans.length < 2) return scans[0] ?? planScan(schema.idIndex, branch);
    const counts = scans.map((scan) => sizeOrRequest(scan, LARGE, sizes, measure));
    return scans[counts.indexOf(Math.min(...counts))];
  });
  return measure.length > 0 ? defer(search, measure) : accesses;
}

/** Sorts in memory. An unstable scan is read atomically or, if too large, replaced by the id index. */
function planSort(
  schema: QuerySchema,
  search: Search,
  accesses: readonly IndexAccess[],
  order: Order,
  sizes: IndexSizes,
): PlanNode {
  const [first] = accesses;
  if (order.length === 1 && accesses.length === 1 && first.kind === 'scan' && !isStable(first)) {
    return planById(schema, search, first, order, sizes);
  }
  const measure: SizeRequest[] = [];
  const inputs = accesses.map((access) => {
    if (access.kind === 'lookup' || isStable(access, order)) return access;
    const atomic = atomicScan(schema, access);
    const fits = sizeOrRequest(access, MAX_SNAPSHOT, sizes, measure) < MAX_SNAPSHOT;
    return fits ? atomic : atomic.fallback;
  });
  return measure.length > 0 ? defer(search, measure) : { kind: 'sort', search, inputs, order };
}

/** An unstable scan in id order: sorts its ids, or walks the id index if that is cheaper. */
function planById(
  schema: QuerySchema,
  search: Search,
  scan: IndexScan,
  order: Order,
  sizes: IndexSizes,
): PlanNode {
  const input = atomicScan(schema, scan);
  const measure: SizeRequest[] = [];
  const size = sizeOrRequest(scan, MAX_SNAPSHOT, sizes, measure);
  const allIds = sizeOrRequest(input.fallback, MAX_SNAPSHOT * 100, sizes, measure);
  if (measure.length > 0) return defer(search, measure);
  const wastedLoads = (search.limit + search.readAhead) * (allIds / size - 1);
  if (size >= MAX_SNAPSHOT || wastedLoads * MEMBERS_PER_RECORD < size) {
    return {
      kind: 'walk',
      search,
      scans: [{ scan: input.fallback, from: 0, complete: true }],
      order,
    };
  }
  return { kind: 'sortIds', search, input, order };
}

function atomicScan(schema: QuerySchema, scan: IndexScan): AtomicScan {
  return { kind: 'atomicScan', scan, fallback: planScan(schema.idIndex, scan.branch) };
}

function totalSize(
  search: Search,
  accesses: readonly IndexAccess[],
  enough: number,
  sizes: IndexSizes,
): number | DeferredNode {
  const measure: SizeRequest[] = [];
  let total = 0;
  for (const access of accesses) {
    total +=
      access.kind === 'lookup'
        ? access.values.length
        : sizeOrRequest(access, enough, sizes, measure);
  }
  return measure.length > 0 ? defer(search, measure) : total;
}

/** A scan's size. If it is unknown, adds a request to `measure` and returns 0: the caller must defer. */
function sizeOrRequest(
  scan: IndexScan,
  enough: number,
  sizes: IndexSizes,
  measure: SizeRequest[],
): number {
  const size = sizes(scan, enough);
  if (size === undefined) measure.push({ scan, enough });
  return size ?? 0;
}
