import type { Plan } from '../../engine/commit/plan';
import { throwStaleRecord } from '../../engine/stale';
import { sweepRecord } from '../../records/expiry/sweep-record';
import type { Layout } from '../../records/layout';
import type { Reference } from './reference';

/** The children that Redis holds for one parent. */
export interface StoredChildren {
  /** All of them, or else more than a transaction can take. */
  readonly ids: readonly string[];
  /** Guards on there being as many. With a guard on each child, that shows there is no other. */
  expect(plan: Plan): void;
}

/** Finds a parent's children, after taking those that have expired out of the index. */
export async function readChildren(
  reference: Reference,
  layout: Layout,
  parentId: string,
): Promise<StoredChildren> {
  const { partitions, index, range } = await reference.locateChildren(layout, parentId);
  const limit = layout.context.policy.maxTransactionRecords + 1;
  for (let attempt = 1; ; attempt++) {
    const reads = await Promise.all(
      partitions.map((partition) => partition.tree(index).readGuarded(range, limit)),
    );
    const members = reads.flatMap((read) => read.members).slice(0, limit);
    const ids = members.map((member) => layout.idOfMember(member));
    const records = ids.length > 0 ? await layout.records.load(ids, []) : [];
    const gone = ids.filter((_, at) => !records[at]);
    const sweeps = await Promise.all(gone.map((id) => sweepRecord(layout, id)));
    // Someone else may have swept them just now. An entry that stays is damage, for `check` to repair.
    if (sweeps.includes('swept') || (gone.length > 0 && attempt < 3)) continue;
    const expect = (plan: Plan) => {
      for (const partition of partitions) plan.expectOnce(partition.epochGuard);
      for (const { predicates } of reads)
        for (const predicate of predicates) plan.expect(predicate, throwStaleRecord);
    };
    return { ids, expect };
  }
}
