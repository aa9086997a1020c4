/** Reads an entity's events as one consumer of a group. */
import { checkArgument, checkOptions, oneOf, TEXT, type Rules } from '../../common/options';
import type { Context } from '../../engine/context';
import { ambientBuffer } from '../../engine/transaction/ambient';
import type { Table } from '../../records/table';
import { gapBetween, ORIGIN, toEvent } from './entries';
import { makeGroup, nextDelivery, type Membership } from './group-script';
import { ABORT_SIGNAL, Subscription } from './subscription';
import type { ConsumeOptions, GroupEvent } from './types';

const RULES: Rules<ConsumeOptions> = {
  group: TEXT,
  consumer: TEXT,
  from: oneOf('now', 'start'),
  claimAfter: [
    (value) => typeof value === 'number' && value > 0 && value <= 2 ** 32,
    'a number of seconds over 0',
  ],
  signal: ABORT_SIGNAL,
};

/** How many events one partition gives before the next has its turn. */
const EVENTS_PER_TURN = 64;

const nothingToAck = () => Promise.resolve();

function readOptions(entity: string, options: unknown) {
  const owner = { label: `consume on ${entity}`, entity };
  const given = checkOptions<ConsumeOptions>(options, RULES, owner);
  const { consumer = 'default', from = 'now', claimAfter = 30, signal } = given;
  const group = checkArgument(entity, 'group', given.group!, TEXT);
  return { group, consumer, from, claimAfter: Math.ceil(claimAfter * 1000), signal };
}

/**
 * Sends XACK directly, not as part of a plan. Inside a transaction it waits for the commit, so that
 * the event is delivered again if the transaction fails.
 */
async function acknowledge(context: Context, args: string[]): Promise<void> {
  const send = async () => void (await context.connection.call('xack', args));
  const buffer = ambientBuffer(context);
  if (!buffer) return context.inFlight.run(send);
  // The commit stands even if this fails, and the event is then delivered again.
  buffer.afterCommit.push(() => send().catch(() => undefined));
}

/** Fetches one event at a time, so that none passes `claimAfter` while it waits behind another. */
async function* consume<T>(
  subscription: Subscription,
  membership: Membership,
): AsyncGenerator<GroupEvent<T>> {
  const { table, keys, context } = subscription;
  const { group, claimAfter } = membership;
  const seen = keys.map(() => ORIGIN);
  while (!subscription.ended) {
    let drained = true;
    for (const [at, key] of keys.entries()) {
      for (let count = 1; count <= EVENTS_PER_TURN; count++) {
        const delivery = await subscription.read(() =>
          nextDelivery(context.connection, key, membership),
        );
        if (!delivery) return;
        const [last, lost, entry, isNew] = delivery;
        seen[at] = entry && isNew ? entry[0] : last;
        if (lost > 0) yield { kind: 'gap', missed: lost, ack: nothingToAck };
        if (!entry) break;
        const gap = isNew && gapBetween(last, entry[0]);
        if (gap) yield { ...gap, ack: nothingToAck };
        const ack = () => acknowledge(context, [key, group, entry[0]]);
        yield { ...toEvent<T>(table.layout, entry), ack };
        if (count === EVENTS_PER_TURN) drained = false;
      }
    }
    if (drained) await subscription.wait(seen, claimAfter);
  }
}

/** Makes the group if it is new, and gives a consumer's events. */
export async function joinGroup<T>(
  table: Table,
  options: unknown,
): Promise<AsyncIterable<GroupEvent<T>>> {
  const { from, signal, ...membership } = readOptions(table.declared.name, options);
  const first = await Subscription.open(table, signal);
  const starts = await first.startIds(from);
  await Promise.all(
    first.keys.map((key, at) =>
      makeGroup(table.context.connection, key, membership.group, starts[at]),
    ),
  );
  return {
    [Symbol.asyncIterator]() {
      const subscription = new Subscription(table, signal);
      return subscription.run(consume<T>(subscription, membership));
    },
  };
}
