/** The sweeps that a caller waits for. They leave nothing to other stores, which may die. */
import { oncePerTick } from '../../common/tick-batcher';
import { TreeCursor } from '../../indexes/btree/cursor';
import { DEADLINE_INDEX, dueBy } from '../../indexes/kinds/deadline';
import type { Layout } from '../layout';
import type { Partition } from '../partition';
import { dueSteps } from './due-steps';
import { SEARCH_STEP } from './eviction-steps';
import { SharedCursor } from './shared-cursor';
import { sweepMembers, sweepMissing } from './sweep-members';
import { SWEEP_STEP } from './sweep-record';

/** The step that a count is running in each partition. */
const runningSteps = new WeakMap<Partition, Promise<unknown>>();

/** The partitions in which some record has a deadline. */
export async function expiringPartitions(layout: Layout, all = layout.partitions.all) {
  if (!layout.format.supportsTtl) return [];
  const expiring = await Promise.all(all.map((partition) => partition.readExpiring()));
  return all.filter((_, i) => expiring[i]);
}

const dueSweeps = new WeakMap<Partition, () => Promise<boolean>>();

/** Sweeps all that is due, once for the callers of a tick, and says whether any record has a deadline. */
export function sweepDueOnce(layout: Layout, partition: Partition): Promise<boolean> {
  let sweep = dueSweeps.get(partition);
  if (!sweep) {
    sweep = oncePerTick(async () => {
      const expiring = layout.format.supportsTtl && (await partition.readExpiring());
      if (expiring) await sweepAllDue(layout, partition);
      return expiring;
    });
    dueSweeps.set(partition, sweep);
  }
  return sweep();
}

/** Sweeps all that had expired when it was called. */
async function sweepAllDue(layout: Layout, partition: Partition): Promise<void> {
  const time = await partition.readTime();
  const start = () => new TreeCursor(partition.tree(DEADLINE_INDEX), [dueBy(time)]);
  for (let cursor = start(), first = true; ; first = false) {
    const due = await cursor.take(SWEEP_STEP);
    if (due.length === 0) return;
    const running = runningSteps.get(partition);
    if (first && due.length === SWEEP_STEP) {
      // A backlog is shared out first, which leaves only the steps that other stores are still at.
      for await (const step of dueSteps(partition, time))
        await sweepMembers(layout, partition, step);
      cursor = start();
    } else if (running) {
      // Another caller may be sweeping these very records. Once it is done, look again.
      await running;
      cursor = start();
    } else {
      const step = sweepMembers(layout, partition, due).finally(() =>
        runningSteps.delete(partition),
      );
      runningSteps.set(partition, step);
      await step;
    }
  }
}

/** Sweeps every record that has expired or was evicted. */
export async function sweepAllMissing(layout: Layout, partition: Partition): Promise<void> {
  for await (const step of partition.tree(DEADLINE_INDEX).walk().batches(SEARCH_STEP))
    await sweepMissing(layout, partition, step);
  await removeCursors(partition);
}

/** Removes the shared cursors of a partition that has nothing left to sweep. */
export async function removeCursors(partition: Partition): Promise<void> {
  const { dueCursor, evictionCursor } = partition.keys;
  await Promise.all(
    [dueCursor, evictionCursor].map((key) => new SharedCursor(partition, key).remove()),
  );
}
