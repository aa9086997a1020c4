import type { Sweeper } from '../records/expiry/sweeper';
import type { RecordSet } from '../records/record-set';
import { countAll } from './index-reads';
import type { ParsedQuery } from './parse';
import { planCounts } from './planner';
import type { QuerySchema } from './query-schema';
import { withinTenant } from './tenant-query';

/** The number of a query's matches, from index entries alone. Undefined if the records must be loaded. */
export async function countFromIndex(
  set: RecordSet,
  schema: QuerySchema,
  query: ParsedQuery,
  sweeper: Sweeper,
): Promise<number | undefined> {
  const scans = planCounts(schema, withinTenant(query, set));
  if (!scans) return undefined;
  const { layout, partitions } = set;
  // An expired record stays in the indexes until it is swept, and must not be counted.
  if (!partitions.some((partition) => partition.expiring)) {
    const [expiring, size] = await Promise.all([
      sweeper.anyExpiring(layout, partitions),
      countAll(set, scans),
    ]);
    if (!expiring) return size;
  }
  return (await sweeper.catchUp(layout, partitions)) ? countAll(set, scans) : undefined;
}
