/** What becomes of an entity's event streams when a conversion gives it other hashtags. */
import { SchemaError } from '../../common/errors';
import { monotonicNow, sleep } from '../../common/timers';
import { ORIGIN } from '../../orm/events/entries';
import { makeGroup, readGroups } from '../../orm/events/group-script';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';

const POLL_MS = 50;

/** The partitions whose event streams another layout does not share. */
function unsharedPartitions({ partitions }: Layout, other: Layout): Partition[] {
  const shared = new Set(other.partitions.all.map(({ keys }) => keys.events));
  return partitions.all.filter((partition) => !shared.has(partition.keys.events));
}

async function groupsOf({ context }: Layout, partitions: readonly Partition[]) {
  const lists = partitions.map((partition) =>
    readGroups(context.connection, partition.keys.events),
  );
  return (await Promise.all(lists)).flat();
}

/** Waits until each group has handled all of the streams to be removed. Writers must be paused. */
export async function awaitGroups(source: Layout, target: Layout): Promise<void> {
  const deadline = monotonicNow() + source.context.policy.timeout;
  for (;;) {
    const late = (await groupsOf(source, unsharedPartitions(source, target))).find(
      ({ behind }) => behind,
    );
    if (!late) return;
    if (monotonicNow() > deadline) {
      throw new SchemaError(
        `The group ${late.name} has not handled all events of ${source.schema.name}, whose streams a conversion would replace; let its consumers finish and migrate again, or give the events up with drop: true.`,
      );
    }
    await sleep(POLL_MS);
  }
}

/** Has each group start at the beginning of the new streams, and then removes the old ones. */
export async function replaceStreams(source: Layout, target: Layout): Promise<void> {
  const [fresh, left] = [unsharedPartitions(target, source), unsharedPartitions(source, target)];
  if (fresh.length > 0) {
    const groups = await groupsOf(source, source.partitions.all);
    for (const name of new Set(groups.map((group) => group.name))) {
      const { connection } = source.context;
      await Promise.all(
        fresh.map((partition) => makeGroup(connection, partition.keys.events, name, ORIGIN)),
      );
    }
  }
  const remove = (partition: Partition) =>
    partition.commit((plan) => {
      plan.markFreeing();
      plan.run({ name: 'UNLINK', key: partition.keys.events });
    });
  await Promise.all(left.map(remove));
}
