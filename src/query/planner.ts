/** Pure: the ways in which indexes can answer a branch, and give an order. */
import { UnindexedQueryError } from '../common/errors';
import { WHOLE, type Range } from '../indexes/btree/btree';
import type { IndexKind } from '../indexes/kinds/index-kind';
import { claimLevel } from '../indexes/kinds/unique';
import { END, partOf } from '../indexes/member';
import type { Column, Columns, QueryIndex } from './columns';
import type { Branch, Condition } from './filter';
import { isUniform, type Order } from './order';
import { distinct, NULL_KEY, point, type Spans } from './spans';

/** Records found directly: by their ids, or by values of a unique index. */
export interface Lookup {
  readonly kind: 'lookup';
  readonly index: QueryIndex;
  readonly used: readonly Condition[];
  readonly unique: IndexKind | undefined;
  /** Ids or unique values. */
  readonly values: readonly string[];
}

/** Ranges of an ordered index. */
export interface Scan {
  readonly kind: 'scan';
  readonly index: QueryIndex;
  readonly used: readonly Condition[];
  /** In order. Each starts with `points`, one key for each of the first columns. */
  readonly ranges: readonly (Range & { readonly points: readonly string[] })[];
  /** How many of the first columns are held to listed values, and how many to just one. */
  readonly listed: number;
  readonly pinned: number;
  /** Every member in the ranges meets the used conditions. */
  readonly exact: boolean;
}

export type Access = Lookup | Scan;

/** A scan whose members, from one column on, follow the first column of an order, or all of it. */
export interface Guide {
  readonly scan: Scan;
  readonly from: number;
  readonly complete: boolean;
}

/** A compound index stops narrowing at the column that would take it past this many ranges. */
const MAX_RANGES = 5000;

const ANYTHING: Spans = [WHOLE];

const isPoint = (span: Spans[number]) => span.point === true;

function sameField(a: Column, b: Column): boolean {
  return a.path.name === b.path.name;
}

function conditionOn(branch: Branch, column: Column): Condition | undefined {
  return branch.find((condition) => !condition.negated && sameField(condition.column, column));
}

/** A condition's spans as an index's column writes them, if they can be. */
function spansIn(column: Column, { column: own, spans }: Condition): Spans | undefined {
  if (own.folded === column.folded) return spans;
  const foldable = (span: Spans[number]) => span.value !== undefined || span.min === NULL_KEY;
  if (own.folded || !spans.every((span) => span.point && foldable(span))) return undefined;
  return distinct(spans.map(({ value }) => point(partOf(column.path.type, value, true), value)));
}

/** The lookup that answers a branch, if there is one. */
export function planLookup(columns: Columns, branch: Branch, indexes = columns.ready) {
  const known = (span: Spans[number]) => span.value !== undefined;
  const onId = conditionOn(branch, columns.id);
  if (onId?.spans.every(known)) {
    const values = onId.spans.map((span) => String(span.value));
    return lookup(columns.idIndex, [onId], values);
  }
  search: for (const index of indexes) {
    if (!index.unique) continue;
    const used: Condition[] = [];
    let values: string[] | undefined;
    for (let i = 0; i < index.columns.length - 1; i++) {
      const column = index.columns[i];
      const condition = conditionOn(branch, column);
      const spans = condition && spansIn(column, condition);
      if (!spans?.every(known) || spans.length * (values?.length ?? 1) > MAX_RANGES)
        continue search;
      used.push(condition!);
      const levels = spans.map((span) => claimLevel(column.path.type, span.value, column.folded));
      values = values?.flatMap((before) => levels.map((level) => `${before}:${level}`)) ?? levels;
    }
    return lookup(index, used, values!);
  }
  return undefined;
}

function lookup(index: QueryIndex, used: Condition[], values: string[]): Lookup {
  return { kind: 'lookup', index, used, unique: index.unique, values };
}

/** How far one index narrows a branch. */
export function planScan(index: QueryIndex, branch: Branch): Scan {
  const used: Condition[] = [];
  let prefixes: string[][] = [[]];
  let tail: Spans = ANYTHING;
  let pinned = 0;
  let exact = true;
  for (const column of index.columns) {
    const condition = conditionOn(branch, column);
    const spans = condition && spansIn(column, condition);
    if (!spans || (used.length > 0 && spans.length * prefixes.length > MAX_RANGES)) break;
    used.push(condition);
    exact &&= spans === condition.spans;
    if (column === index.columns.at(-1)) {
      // The id ends a member, so no END follows it.
      const open = (key: string) => (key.endsWith(END) ? key.slice(0, -1) : key);
      tail = spans.map(({ min, max }) => ({ min: open(min), max: open(max) }));
    } else if (spans.every(isPoint)) {
      if (spans.length === 1 && pinned === prefixes[0].length) pinned++;
      const longer: string[][] = [];
      for (const points of prefixes) for (const { min } of spans) longer.push([...points, min]);
      prefixes = longer;
      continue;
    } else tail = spans;
    break;
  }
  const ranges: Scan['ranges'][number][] = [];
  for (const points of prefixes) {
    const prefix = points.length === 1 ? points[0] : points.join('');
    for (const { min, max } of tail) ranges.push({ min: prefix + min, max: prefix + max, points });
  }
  return { kind: 'scan', index, used, ranges, listed: prefixes[0].length, pinned, exact };
}

/** The scans that narrow a branch, without those that another does better. */
export function planScans(columns: Columns, branch: Branch, indexes = columns.ready): Scan[] {
  const scans: Scan[] = [];
  for (const index of [columns.idIndex, ...indexes]) {
    if (!index.ordered || !conditionOn(branch, index.columns[0])) continue;
    const scan = planScan(index, branch);
    if (scan.used.length > 0) scans.push(scan);
  }
  if (scans.length < 2) return scans;
  scans.sort(
    (a, b) => b.used.length - a.used.length || a.index.columns.length - b.index.columns.length,
  );
  return scans.filter((scan, i) => !scans.slice(0, i).some((better) => covers(better, scan)));
}

/** Whether one scan uses every condition that another does. */
export function covers(scan: Scan, other: Scan): boolean {
  return other.used.every((condition) => scan.used.includes(condition));
}

/**
 * Whether a record keeps its place in a scan for as long as its filtered and sorted fields stay.
 * If not, reading the scan in steps could miss it or meet it twice.
 */
export function isSteady({ index }: Scan, branch: Branch, order: Order = []): boolean {
  const steady = (column: Column) =>
    conditionOn(branch, column) ?? order.some((sorted) => sameField(sorted, column));
  return index.columns.slice(0, -1).every(steady);
}

/** The order in which a steady scan gives its records. */
export function naturalOrder({ index, pinned }: Scan, branch: Branch): Order {
  return index.columns.slice(pinned).map((column) => ({
    path: column.path,
    folded: column.folded,
    descending: false,
    within: column.path.many ? conditionOn(branch, column) : undefined,
  }));
}

/** Whether a scan has one member for each record that matches a branch, and no others. */
export function isCountable(scan: Scan, branch: Branch): boolean {
  const once = scan.index.columns.every((column, i) => !column.path.many || i < scan.pinned);
  return once && scan.exact && scan.used.length === branch.length;
}

/** The index that best gives a branch in an order. */
export function planGuide(
  columns: Columns,
  branch: Branch,
  order: Order,
  indexes = columns.ready,
): Guide | undefined {
  const follows = (column: Column | undefined, sorted: Column) =>
    column !== undefined && sameField(column, sorted) && column.folded === sorted.folded;
  const rank = ({ scan, complete }: Guide) => scan.used.length * 2 + (complete ? 1 : 0);
  let best: Guide | undefined;
  for (const index of [columns.idIndex, ...indexes]) {
    const from = index.columns.findIndex((column) => follows(column, order[0]));
    if (!index.ordered || from < 0) continue;
    const scan = planScan(index, branch);
    if (from > scan.listed) continue;
    const complete =
      isUniform(order) &&
      index.columns.length - from === order.length &&
      order.every((sorted, i) => follows(index.columns[from + i], sorted));
    const guide = { scan, from, complete };
    if (!best || rank(guide) > rank(best)) best = guide;
  }
  return best;
}

/** Whether some indexes spare a branch the reading of every record. */
export function isServed(
  columns: Columns,
  branch: Branch,
  order: Order | undefined,
  indexes: readonly QueryIndex[],
): boolean {
  if (branch.length === 0) return !order || !!planGuide(columns, branch, order, indexes);
  const narrows = ({ ordered, columns: [first] }: QueryIndex) => {
    const condition = ordered ? conditionOn(branch, first) : undefined;
    return condition !== undefined && spansIn(first, condition) !== undefined;
  };
  return (
    indexes.some(narrows) || narrows(columns.idIndex) || !!planLookup(columns, branch, indexes)
  );
}

/** The error for a branch that no index serves, with the decorator that would. */
export function unindexed(columns: Columns, branch: Branch, order: Order | undefined): Error {
  const { entity, building } = columns;
  const coming = building.find((index) => isServed(columns, branch, order, [index]));
  if (coming) {
    return new UnindexedQueryError(
      `The index ${coming.name} of ${entity} is not built yet; run store.migrate(), or pass scan: true.`,
    );
  }
  const usable = branch.filter(
    ({ negated, column }) => !negated && !['object', 'json'].includes(column.path.type.kind),
  );
  const listed = usable.filter(({ spans }) => spans.every(isPoint));
  const ranged = usable.find((condition) => !listed.includes(condition));
  const wanted = [
    ...listed.map(({ column }) => column),
    ...(ranged ? [ranged.column] : (order ?? [])),
  ];
  const firstArray = wanted.find(({ path }) => path.many);
  const fields = wanted
    .filter(
      (column) => !sameField(column, columns.id) && (!column.path.many || column === firstArray),
    )
    .map(({ path }) => `'${path.property}'`);
  const named = (branch.length > 0 ? branch.map(({ column }) => column) : order!.slice(0, -1))
    .map(({ path }) => `${entity}.${path.property}`)
    .join(', ');
  const add = `add @Index([${[...new Set(fields)].join(', ')}]) to the class, or `;
  return new UnindexedQueryError(
    `No index can narrow a query by ${named}; ${usable.length > 0 || branch.length === 0 ? add : ''}pass scan: true to read every record.`,
  );
}
