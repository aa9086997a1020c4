/** What becomes of an entity's event streams when a conversion gives it other hashtags. */
import { commitDraft } from '../check/backfill';
import { SchemaError } from '../../common/errors';
import { streamKey } from '../../records/write/events';
import { ORIGIN } from '../../orm/events/entries';
import { makeGroup, readGroups } from '../../orm/events/group-script';
import type { Layout } from '../../records/layout';
import type { Shard } from '../../records/partition';
import { monotonicNow, sleep } from '../../common/timers';

const POLL_MS = 50;

/** The partitions whose streams another layout does not have. */
function apart({ shards }: Layout, other: Layout): Shard[] {
  const shared = new Set(other.shards.map(streamKey));
  return shards.filter((shard) => !shared.has(streamKey(shard)));
}

async function groupsOf({ context }: Layout, shards: readonly Shard[]) {
  const lists = shards.map((shard) => readGroups(context.link, streamKey(shard)));
  return (await Promise.all(lists)).flat();
}

/** Waits until each group has handled all of the streams that will go. Writers must be paused. */
export async function awaitGroups(source: Layout, target: Layout): Promise<void> {
  const deadline = monotonicNow() + source.context.policy.timeout;
  for (;;) {
    const late = (await groupsOf(source, apart(source, target))).find(({ behind }) => behind);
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
  const [fresh, left] = [apart(target, source), apart(source, target)];
  if (fresh.length > 0) {
    const groups = await groupsOf(source, source.shards);
    for (const name of new Set(groups.map((group) => group.name))) {
      const { link } = source.context;
      await Promise.all(fresh.map((shard) => makeGroup(link, streamKey(shard), name, ORIGIN)));
    }
  }
  const remove = (shard: Shard) =>
    commitDraft(shard, ({ plan }) => {
      plan.frees = true;
      plan.run({ name: 'UNLINK', key: streamKey(shard) });
    });
  await Promise.all(left.map(remove));
}
