import type { Plan } from '../../engine/commit/plan';
import { throwStaleRecord } from '../../engine/stale';
import { sweepRecord } from '../../records/expiry/sweep-record';
import type { Layout } from '../../records/layout';
import type { Reference } from './reference';

/** How many reads may find entries that a concurrent write could explain. */
const MAX_READS = 3;

/** The children that Redis holds for one parent. */
export interface StoredChildren {
  /** All of them, or else more than a transaction can take. */
  readonly ids: readonly string[];
  /** Guards on there being as many. With a guard on each child, that shows there is no other. */
  expect(plan: Plan): void;
}

/** Finds a parent's children, soft-deleted ones too, after taking those that have expired out of the index. */
export async function readChildren(
  reference: Reference,
  layout: Layout,
  parentId: string,
): Promise<StoredChildren> {
  const { partitions, indexes, range } = await reference.locateChildren(layout, parentId, true);
  const limit = layout.context.policy.maxTransactionRecords + 1;
  for (let attempt = 1; ; attempt++) {
    const reads = await Promise.all(
      partitions.flatMap((partition) =>
        indexes.map((index) => partition.tree(index).readGuarded(range, limit)),
      ),
    );
    const members = reads.flatMap((read) => read.members).slice(0, limit);
    const ids = members.map((member) => layout.idOfMember(member));
    // A child that was soft-deleted between two reads is in both. It may hide one that was restored
    // meanwhile, since the counts that the guards check are then unchanged.
    if (indexes.length > 1 && new Set(ids).size < ids.length) {
      if (attempt < MAX_READS) continue;
      throwStaleRecord();
    }
    const records = ids.length > 0 ? await layout.records.load(ids, []) : [];
    const gone = ids.filter((_, at) => !records[at]);
    const sweeps = await Promise.all(gone.map((id) => sweepRecord(layout, id)));
    // Someone else may have swept them just now. An entry that stays is damage, for `check` to repair.
    if (sweeps.includes('swept') || (gone.length > 0 && attempt < MAX_READS)) continue;
    const expect = (plan: Plan) => {
      for (const partition of partitions) plan.expectOnce(partition.epochGuard);
      for (const { predicates } of reads)
        for (const predicate of predicates) plan.expect(predicate, throwStaleRecord);
    };
    return { ids, expect };
  }
}
