/** Deletes a tenant's records in one entity, below the layer of hooks and delete rules. */
import { mapBounded } from '../../common/concurrency';
import { throwStaleRecord } from '../../engine/stale';
import { TreeCursor } from '../../indexes/btree/cursor';
import { removeVacatedBounds } from '../../indexes/btree/vacated-bounds';
import { ID_INDEX } from '../../indexes/kinds/id';
import { TOP } from '../../indexes/member';
import { sweepRecord } from '../../records/expiry/sweep-record';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { appendEvents } from '../../records/write/events';
import { commitChange } from '../../records/write/plan-change';
import { readModifyWrite } from '../../records/write/read-modify-write';
import { expectRecord } from '../../records/write/record-guard';

const STEP = 256;

/** Removes the record that a member of an index stands for, or what is left of it. True if it was there. */
function purgeMember(layout: Layout, index: string, member: string): Promise<boolean> {
  const id = layout.idOfMember(member);
  const partition = layout.partitions.of(id);
  return readModifyWrite({ layout }, id, {
    read: async () => (await layout.records.load([id]))[0],
    async write(_, before) {
      if (before) {
        await commitChange({ layout, id, before, after: null, repair: true }, (plan) =>
          appendEvents(plan, layout, id, [{ before: before.row, after: undefined }], false),
        );
      } else if ((await sweepRecord(layout, id)) !== 'swept') {
        // The record was removed from outside, and left no note of its entries.
        await partition.commit((plan) => {
          expectRecord(plan.markFreeing(), layout, partition.locate(id), null, throwStaleRecord);
          partition.tree(index).change(plan, member, -1);
        });
      }
      return before !== null;
    },
  });
}

/** Gives how many records it deleted. Those that had expired are swept, and not counted. */
export async function purgeRecords(table: Table, tenant: string): Promise<number> {
  let deleted = 0;
  await table.attempt(async (layout) => {
    const partition = layout.partitions.ofTenant(tenant);
    const prefix = layout.tenantPrefix(tenant);
    const range = { min: prefix, max: prefix + TOP };
    // After the ids, the other indexes have only the entries of records that were lost.
    for (const index of [ID_INDEX, ...layout.indexes.map(({ name }) => name)]) {
      const tree = partition.tree(index);
      for await (const members of new TreeCursor(tree, [range]).batches(STEP)) {
        await mapBounded(members, async (member) => {
          if (await purgeMember(layout, index, member)) deleted++;
        });
      }
      await tree.flush();
      await removeVacatedBounds(partition, tree.key, layout.context.connection.driver, range);
    }
  });
  return deleted;
}
