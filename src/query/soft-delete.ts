/** Limits the branches of a query to live records, or divides them into live and soft-deleted ones. */
import { NULL_PART } from '../indexes/member';
import { isRange, isSatisfiable, type Branch, type Condition } from './condition';
import type { Order } from './order';
import { isPartitionKey, type Column, type QuerySchema } from './query-schema';
import { complement, contains, intersect, NULL_KEY, point, type ValueRanges } from './ranges';

const LIVE: ValueRanges = [point(NULL_PART)];
const DELETED = complement(LIVE);

const isOnDeletedAt = (one: Condition) =>
  isRange(one) && one.column.path.field.role === 'deletedAt';

/** Whether a condition says only that a record is not soft-deleted. */
export function isLiveCondition(condition: Condition): boolean {
  return isOnDeletedAt(condition) && intersect(condition.ranges, DELETED).length === 0;
}

/** Whether a branch matches only soft-deleted records. */
export function isDeletedBranch(branch: Branch): boolean {
  return branch.some((one) => isOnDeletedAt(one) && !contains(one.ranges, NULL_KEY));
}

function restrict(branch: Branch, column: Column, ranges: ValueRanges): Branch {
  const at = branch.findIndex(isOnDeletedAt);
  if (at >= 0)
    return branch.with(at, { ...branch[at], ranges: intersect(branch[at].ranges, ranges) });
  return [...branch, { column, ranges, negated: false, source: undefined, implicit: true }];
}

/** Whether the id index, which holds both kinds of record, serves a branch as well as any. */
function goesById(branch: Branch, order: Order | undefined): boolean {
  // Of a composite key, only the first field narrows the id index.
  const leadsId = ({ path: { field } }: Column) => field.role === 'id' && !field.keyPosition;
  const isKey = (column: Column) => leadsId(column) || isPartitionKey(column);
  const namesIds = (one: Condition) =>
    isRange(one) && leadsId(one.column) && one.ranges.every((range) => range.point);
  return (
    branch.some(namesIds) ||
    (branch.every(({ column }) => isKey(column)) && (order?.every(isKey) ?? true))
  );
}

/** Branches that match only live records. */
export function liveBranches({ deletedAt }: QuerySchema, branches: readonly Branch[]) {
  return branches.map((branch) => restrict(branch, deletedAt!, LIVE)).filter(isSatisfiable);
}

/** The same matches, in branches that each have one kind of record, as the indexes do. */
export function dividedBranches(
  { deletedAt }: QuerySchema,
  branches: readonly Branch[],
  order: Order | undefined,
  searches: boolean,
): Branch[] {
  return branches.flatMap((branch) =>
    !searches && goesById(branch, order)
      ? [branch]
      : [LIVE, DELETED].map((kind) => restrict(branch, deletedAt!, kind)).filter(isSatisfiable),
  );
}
