import type { RecordSet } from '../records/record-set';
import { isRange, type Condition } from './condition';
import type { ParsedQuery } from './parse';
import { isPartitionKey } from './query-schema';
import { contains } from './ranges';

/** Whether a condition gives ranges of the partition key. */
export function isOnTenant(condition: Condition): boolean {
  return isRange(condition) && isPartitionKey(condition.column);
}

/** A query as it reads within one tenant, where the partition key has one value and so no part. */
export function withinTenant(
  query: ParsedQuery,
  { prefix }: Pick<RecordSet, 'prefix'>,
): ParsedQuery {
  if (prefix === '') return query;
  const branches = query.branches.flatMap((branch) => {
    const onTenant = branch.find(isOnTenant);
    if (!onTenant) return [branch];
    return contains(onTenant.ranges, prefix) ? [branch.filter((one) => one !== onTenant)] : [];
  });
  return { ...query, branches, order: query.order?.filter((column) => !isPartitionKey(column)) };
}

/** A query as any tenant that it matches would run it. */
export function withoutTenant(query: ParsedQuery): ParsedQuery {
  return {
    ...query,
    branches: query.branches.map((branch) => branch.filter((one) => !isOnTenant(one))),
    order: query.order?.filter((column) => !isPartitionKey(column)),
  };
}
