/** Reads an entity's events as one consumer of a group. */
import { ValidationError } from '../../common/errors';
import type { Context } from '../../engine/context';
import { ambientBuffer } from '../../engine/transaction/ambient';
import { checkOptionNames } from '../../query/parse';
import type { Table } from '../../records/table';
import { gapBetween, ORIGIN, toEvent } from './entries';
import { deliver, makeGroup, type Membership } from './group-script';
import { BLOCK_MS, Subscription } from './subscription';
import type { GroupEvent } from './types';

const OPTIONS = ['group', 'consumer', 'from', 'claimAfter', 'signal'];
/** How many events one partition gives before the next has its turn. */
const TURN = 64;

const nothingToAck = () => Promise.resolve();

function readOptions(entity: string, options: unknown) {
  const given = checkOptionNames(entity, options, OPTIONS);
  const { group, consumer = 'default', from = 'now', claimAfter = 30, signal } = given;
  const refusal = (text: string) =>
    new ValidationError(`consume on ${entity} ${text}.`, { entity });
  if (typeof group !== 'string' || typeof consumer !== 'string' || !group || !consumer) {
    throw refusal('needs a name as group, and as consumer if that is given');
  }
  if (from !== 'now' && from !== 'start') throw refusal("takes 'now' or 'start' as from");
  if (typeof claimAfter !== 'number' || !(claimAfter > 0 && claimAfter <= 2 ** 32)) {
    throw refusal('takes a number of seconds over 0 as claimAfter');
  }
  return { group, consumer, from, claimAfter: Math.ceil(claimAfter * 1000), signal } as const;
}

/** Inside a transaction it waits for the commit, so that an event whose work is undone comes again. */
async function acknowledge(context: Context, args: string[]): Promise<void> {
  const send = async () => void (await context.connection.call('xack', args));
  const buffer = ambientBuffer(context);
  if (!buffer) return context.inFlight.run(send);
  // The commit stands even if this fails, and the event is then delivered again.
  buffer.afterCommit.push(() => send().catch(() => undefined));
}

/** One event at a time, so that none grows overdue while it waits behind another. */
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
      for (let count = 1; count <= TURN; count++) {
        const delivery = await subscription.read(() =>
          deliver(context.connection, key, membership),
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
        if (count === TURN) drained = false;
      }
    }
    if (drained) await subscription.wait(seen, Math.min(claimAfter, BLOCK_MS));
  }
}

/** Makes the group if it is new, and gives a consumer's events. */
export async function joinGroup<T>(
  table: Table,
  options: unknown,
): Promise<AsyncIterable<GroupEvent<T>>> {
  const { from, signal, ...membership } = readOptions(table.declared.name, options);
  const first = await Subscription.open(table, signal);
  const starts = await first.starts(from);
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
