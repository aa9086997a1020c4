/** Reads an aggregate's values from the entries of an index that holds them all. */
import { END, NULL_PART } from '../../indexes/member';
import type { RecordSet } from '../../records/record-set';
import { scalarType } from '../../schema/field-types/registry';
import type { LeafType } from '../../schema/types';
import {
  covers,
  isIndexed,
  isStable,
  planLookup,
  planScan,
  planScans,
  sameField,
} from '../access-paths';
import { isRange } from '../condition';
import { estimateMembers, readAtomically } from '../index-reads';
import { QueryMemo } from '../memo';
import type { ParsedQuery } from '../parse';
import { holdsMatches } from '../partial-index';
import { MAX_SNAPSHOT, type IndexScan } from '../plan';
import { MEMBERS_PER_RECORD } from '../planner';
import type { Column, QuerySchema } from '../query-schema';
import { contains } from '../ranges';
import { drainScan } from '../scan-streams';

/** Where a scan's members have a column, as it is compared, or -1. */
function positionIn({ index }: IndexScan, column: Column): number {
  return index.columns.findIndex((one) => sameField(one, column) && one.folded === column.folded);
}

/** Whether a scan has one member for each match, with all that the filter and the aggregate need. */
function holdsAll(scan: IndexScan, columns: readonly Column[]): boolean {
  const { index, branch, used, exact, fixedColumns } = scan;
  const isReadable = (column: Column) =>
    !column.folded &&
    positionIn(scan, column) >= 0 &&
    !!scalarType(column.path.type)?.fromIndexPart;
  return (
    exact &&
    index.columns.every(({ path }, i) => !path.many || i < fixedColumns) &&
    columns.every(isReadable) &&
    branch.every(
      (one) =>
        used.includes(one) ||
        (isRange(one) && !one.column.path.many && positionIn(scan, one.column) >= 0),
    )
  );
}

/** The covering scan that uses the most conditions, unless loading the matches of another is cheaper. */
export async function planCovering(
  set: RecordSet,
  schema: QuerySchema,
  { branches, scan: mayScan }: ParsedQuery,
  columns: readonly Column[],
): Promise<{ scan: IndexScan; size: number } | undefined> {
  const [branch] = branches;
  if (branches.length !== 1 || planLookup(schema, branch)) return undefined;
  if (!mayScan && !isIndexed(schema, branch, undefined)) return undefined;
  const [scan] = schema.ready
    .filter((index) => index.access.kind === 'range' && holdsMatches(index, branch))
    .map((index) => planScan(index, branch))
    .filter((one) => holdsAll(one, columns))
    .sort(
      (a, b) => b.used.length - a.used.length || a.index.columns.length - b.index.columns.length,
    );
  if (!scan) return undefined;
  const others = planScans(schema, branch).filter((other) => !covers(scan, other));
  const memo = new QueryMemo();
  const [size, ...rest] = await Promise.all(
    [scan, ...others].map((one) => estimateMembers(set, one, memo)),
  );
  return size <= Math.min(...rest) * MEMBERS_PER_RECORD ? { scan, size } : undefined;
}

/**
 * Calls `add` with the values of each match, and says whether it could. A change of an indexed value
 * moves its entry, so the entries are read in one atomic step where they fit.
 */
export async function readCovering(
  set: RecordSet,
  { scan, size }: { scan: IndexScan; size: number },
  columns: readonly Column[],
  add: (values: readonly unknown[]) => void,
): Promise<boolean> {
  const checks = scan.branch
    .filter((condition) => !scan.used.includes(condition))
    .map(({ column, ranges }) => ({ at: positionIn(scan, column), ranges }));
  const readers = columns.map((column) => ({
    at: positionIn(scan, column),
    type: column.path.type as LeafType,
    scalar: scalarType(column.path.type)!,
  }));
  const needed = Math.max(-1, ...[...checks, ...readers].map(({ at }) => at)) + 1;
  const [parts, values] = [new Array<string>(needed), new Array<unknown>(columns.length)];
  const visit = (member: string) => {
    for (let i = 0, start = 0; i < needed; i++) {
      const end = member.indexOf(END, start);
      parts[i] = end < 0 ? member.slice(start) : member.slice(start, end);
      start = end + 1;
    }
    for (const { at, ranges } of checks) if (!contains(ranges, parts[at] + END)) return;
    for (let i = 0; i < readers.length; i++) {
      const { at, type, scalar } = readers[i];
      const part = parts[at];
      values[i] = part === NULL_PART ? null : scalar.fromIndexPart!(part, type);
    }
    add(values);
  };
  const members = size <= MAX_SNAPSHOT ? await readAtomically(set, scan) : undefined;
  if (members) members.forEach(visit);
  else if (isStable(scan, columns)) await drainScan(set, scan, (some) => some.forEach(visit));
  else return false;
  return true;
}
