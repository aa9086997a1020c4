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
  planIdScan,
  planLookup,
  planOrderedScan,
  planScan,
  planScans,
  planWordScan,
} from './access-paths';
import type { Branch } from './condition';
import type { Order } from './order';
import type { ParsedQuery } from './parse';
import { holdsMatches } from './partial-index';
import {
  MAX_SNAPSHOT,
  type AtomicScan,
  type DeferredNode,
  type IndexAccess,
  type IndexScan,
  type OrderedScan,
  type PlanNode,
  type QueryPlan,
  type RefusalNode,
  type ResultSlice,
  type Search,
  type SortTiesNode,
  type WalkNode,
} from './plan';
import type { QuerySchema } from './query-schema';
import { isDeletedBranch, isLiveCondition } from './soft-delete';
import { unindexedError } from './unindexed';

/** Roughly how many members a scan has, if that is known. */
export type IndexSizes = (scan: IndexScan) => number | undefined;

const NO_SIZES: IndexSizes = () => undefined;

/** The most matches that are held in memory beyond those asked for, to skip or to read ahead. */
export const MAX_BUFFERED = 2048;
/** Up to this many records, loading them all is as fast as anything cleverer. */
export const FEW = 64;
/** Loading a record costs about as much as reading this many index members. */
export const MEMBERS_PER_RECORD = 16;
/** A scan is taken to be too large for a snapshot past this, since sizes are estimates. */
const SURELY_OVER_SNAPSHOT = MAX_SNAPSHOT * 1.5;
/** A walk of all ids may load this many records for each that an index of the query matches. */
const LOADS_PER_MATCH = 4;

/** Plans one slice of a query's result. Throws `UnindexedQueryError` if it needs `scan: true`. */
export function planQuery(
  schema: QuerySchema,
  query: ParsedQuery,
  slice: ResultSlice,
  sizes = NO_SIZES,
): QueryPlan {
  if (query.unindexed) throw query.unindexed;
  const { offset, limit, readAhead } = slice;
  if (offset <= MAX_BUFFERED || (offset < MAX_SNAPSHOT && mayUseSnapshot(schema, query, slice))) {
    const input = planInput(schema, query, slice, offset + limit, sizes);
    return { kind: 'limit', input, offset, limit: limit + readAhead };
  }
  const rest = { ...slice, offset: offset - MAX_BUFFERED, resumable: true };
  const input = planInput(schema, query, { ...rest, readAhead: 0 }, MAX_BUFFERED, sizes);
  return { kind: 'skip', input, count: MAX_BUFFERED, rest };
}

/** Whether a query may come in the order of an unstable scan, which has no positions to skip by. */
function mayUseSnapshot(schema: QuerySchema, { branches, order }: ParsedQuery, slice: ResultSlice) {
  if (order || slice.resumable || branches.length !== 1) return false;
  return planScans(schema, branches[0]).some((scan) => !isStable(scan));
}

/** The scan whose size is a query's count, if there is one. */
export function planCount(schema: QuerySchema, { branches }: ParsedQuery): IndexScan | undefined {
  if (branches.length !== 1) return undefined;
  const [branch] = branches;
  const scans = branch.every(isLiveCondition)
    ? [planIdScan(schema, branch)]
    : planScans(schema, branch);
  return scans.find(isCountable);
}

/** The scans whose sizes add up to a query's count. Live and soft-deleted records have one each. */
export function planCounts(schema: QuerySchema, query: ParsedQuery): IndexScan[] | undefined {
  const { branches } = query;
  const isDivided =
    branches.length === 2 && branches[0].some(isLiveCondition) && isDeletedBranch(branches[1]);
  const parts = isDivided ? branches.map((one) => ({ ...query, branches: [one] })) : [query];
  const scans = parts.map((part) => planCount(schema, part));
  return scans.every((scan) => scan !== undefined) ? scans : undefined;
}

/** Plans one search. `deferred` nodes are resolved by calling this with the sizes that they list. */
export function planSearch(schema: QuerySchema, search: Search, sizes: IndexSizes): PlanNode {
  const { order } = search;
  if (order?.[0].computed?.kind === 'relevance') return planRanked(schema, search, order, sizes);
  return order ? planSorted(schema, search, order, sizes) : planUnsorted(schema, search, sizes);
}

export function defer(search: Search, measure: readonly IndexScan[] = []): DeferredNode {
  return { kind: 'deferred', search, measure };
}

function planInput(
  schema: QuerySchema,
  { branches, order, scan }: ParsedQuery,
  { after, offset, readAhead, resumable }: ResultSlice,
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
    scan,
    hasOffset: offset > 0 && !resumable,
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
  // The fallback is in another order, in which an offset would repeat and miss records.
  const fallback =
    search.hasOffset && !search.scan
      ? refuse(search, access)
      : defer({ ...search, resumable: true });
  return { kind: 'snapshot', search, scan: access, fallback };
}

/** The access that a branch began with, which it must keep for its positions to stay valid. */
function resumedAccess(schema: QuerySchema, { branches: [branch], index }: Search): IndexAccess {
  const lookup = planLookup(schema, branch);
  if (lookup?.index.name === index) return lookup;
  const scanned = schema.ready.find(
    ({ name, access }) => name === index && access.kind === 'range',
  );
  if (scanned && holdsMatches(scanned, branch)) return planScan(scanned, branch);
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
  const sort = planSort(schema, search, accesses, order, sizes);
  if (!walk) return sort;
  const measure = sort.kind === 'deferred' ? [...sort.measure] : [];
  const sorted = totalSize(accesses, sizes, measure);
  const walked = totalSize(
    walk.scans.map(({ scan }) => scan),
    sizes,
    measure,
  );
  if (measure.length > 0) return defer(search, measure);
  const wanted = Math.max(search.limit, search.readAhead);
  if (sorted <= Math.max(FEW, wanted)) return sort;
  // If matches are spread evenly, a walk finds one in every (walked / sorted) records.
  const likely = walked <= (sorted * sorted) / wanted ? 'first' : 'fallback';
  const budget = likely === 'first' ? sorted : sorted / 4;
  return {
    kind: 'trial',
    search,
    first: walk,
    budget,
    extrapolates: false,
    fallback: sort,
    likely,
  };
}

/** Ranks the entries of a search's words, unless so few records can match that scoring them all is cheaper. */
function planRanked(
  schema: QuerySchema,
  search: Search,
  order: Order,
  sizes: IndexSizes,
): PlanNode {
  const accesses = narrowest(schema, search, sizes);
  if (!Array.isArray(accesses)) return accesses;
  const fallback = planSort(schema, search, accesses, order, sizes);
  const measure = fallback.kind === 'deferred' ? [...fallback.measure] : [];
  const budget = totalSize(accesses, sizes, measure);
  const [branch = []] = search.branches;
  const scans = branch
    .filter(({ test }) => test?.postings)
    .map((word) => planWordScan(branch, word));
  const counts = new Map(scans.map((scan) => [scan, sizeOrRequest(scan, sizes, measure)]));
  if (measure.length > 0) return defer(search, measure);
  if (budget <= Math.max(search.limit, FEW / 4) || search.readAhead > 0) return fallback;
  // The words of soft-deleted records are in another index, which a ranking of these would miss.
  if (search.branches.some((one) => !holdsMatches(scans[0].index, one))) return fallback;
  scans.sort((a, b) => counts.get(a)! - counts.get(b)!);
  const first: PlanNode = { kind: 'rank', search, scans, order };
  const likely = counts.get(scans[0])! <= budget * MEMBERS_PER_RECORD ? 'first' : 'fallback';
  return { kind: 'trial', search, first, budget, extrapolates: false, fallback, likely };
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
  const measure: IndexScan[] = [];
  const accesses = search.branches.map((branch) => {
    const lookup = planLookup(schema, branch);
    if (lookup) return lookup;
    const scans = planScans(schema, branch);
    if (scans.length < 2) return scans[0] ?? planIdScan(schema, branch);
    const counts = scans.map((scan) => sizeOrRequest(scan, sizes, measure));
    return scans[counts.indexOf(Math.min(...counts))];
  });
  return measure.length > 0 ? defer(search, measure) : accesses;
}

/** Sorts in memory. An unstable scan is read atomically. */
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
  const measure: IndexScan[] = [];
  let tooLarge: IndexScan | undefined;
  const inputs = accesses.map((access) => {
    if (access.kind === 'lookup' || isStable(access, order)) return access;
    const { input, fits } = planAtomicScan(schema, search, access, sizes, measure);
    if (!fits && !input.fallback) tooLarge = access;
    return fits ? input : (input.fallback ?? input);
  });
  if (measure.length > 0) return defer(search, measure);
  return tooLarge ? refuse(search, tooLarge) : { kind: 'sort', search, inputs, order };
}

/** An unstable scan in id order: walks the id index while that pays, or else sorts the scan's ids. */
function planById(
  schema: QuerySchema,
  search: Search,
  scan: IndexScan,
  order: Order,
  sizes: IndexSizes,
): PlanNode {
  const measure: IndexScan[] = [];
  const { input, fits, size, allIds, idScan } = planAtomicScan(
    schema,
    search,
    scan,
    sizes,
    measure,
  );
  if (measure.length > 0) return defer(search, measure);
  const scans = [{ scan: idScan, from: 0, complete: true }];
  const first: WalkNode = { kind: 'walk', search, scans, order };
  const wanted = search.limit + search.readAhead;
  // What reads on to the end is refused at its start or not at all.
  const readsOn = search.readAhead > 0 || wanted >= size;
  let ifTooLarge: PlanNode = refuse(search, scan);
  if (search.scan || (readsOn && input.fallback)) ifTooLarge = first;
  else if (!readsOn) {
    const [budget, fallback] = [MAX_BUFFERED + wanted * LOADS_PER_MATCH, ifTooLarge];
    ifTooLarge = {
      kind: 'trial',
      search,
      first,
      budget,
      extrapolates: false,
      fallback,
      likely: 'first',
    };
  }
  if (!fits) return ifTooLarge;
  const fallback: PlanNode = { kind: 'sortIds', search, scan, order, fallback: ifTooLarge };
  const budget = size / MEMBERS_PER_RECORD;
  if (!(wanted * (allIds / size - 1) < budget)) return fallback;
  return { kind: 'trial', search, first, budget, extrapolates: true, fallback, likely: 'first' };
}

/** How to read all of an unstable scan. The id index stands in only if the scan has much of it. */
function planAtomicScan(
  schema: QuerySchema,
  search: Search,
  scan: IndexScan,
  sizes: IndexSizes,
  measure: IndexScan[],
) {
  const idScan = planIdScan(schema, scan.branch);
  const [size, allIds] = [scan, idScan].map((one) => sizeOrRequest(one, sizes, measure));
  const mayWalk = search.scan || allIds <= size * LOADS_PER_MATCH;
  const input: AtomicScan = { kind: 'atomicScan', scan, fallback: mayWalk ? idScan : undefined };
  return { input, fits: size < SURELY_OVER_SNAPSHOT, size, allIds, idScan };
}

function refuse(search: Search, scan: IndexScan): RefusalNode {
  return { kind: 'refusal', search, scan };
}

function totalSize(
  accesses: readonly IndexAccess[],
  sizes: IndexSizes,
  measure: IndexScan[],
): number {
  const sizeOf = (access: IndexAccess) =>
    access.kind === 'lookup' ? access.values.length : sizeOrRequest(access, sizes, measure);
  return accesses.reduce((total, access) => total + sizeOf(access), 0);
}

/** A scan's size. If it is unknown, adds the scan to `measure` and returns 0: the caller must defer. */
function sizeOrRequest(scan: IndexScan, sizes: IndexSizes, measure: IndexScan[]): number {
  const size = sizes(scan);
  if (size === undefined) measure.push(scan);
  return size ?? 0;
}
