import { LimitError } from '../../common/errors';
import { readAt } from '../../engine/commit/location';
import { Plan } from '../../engine/commit/plan';
import { RisingCounter } from '../../engine/rising-counter';
import type { Table } from '../table';

function sequenceOf({ context, declared }: Table) {
  const { hashtag, key } = context.keyspace.sequenceOf(declared.name);
  return { hashtag, key, counter: RisingCounter.of(context, declared.name, hashtag, key) };
}

/** The last id that an entity's sequence gave, if it has given any. */
export async function readSequence(table: Table): Promise<number | undefined> {
  const { key, counter } = sequenceOf(table);
  const stored = Number(await table.context.connection.call('get', [key]));
  return Math.max(stored, counter.highest) || undefined;
}

/** Keeps a sequence from giving `last`, or any id below it, again. */
export async function raiseSequence(table: Table, last: number): Promise<void> {
  const { hashtag, key, counter } = sequenceOf(table);
  const when = { read: readAt({ key }), min: 0, max: last };
  const plan = new Plan(hashtag).run({ name: 'SET', key, args: [String(last)], when });
  await table.context.committer.tryCommit(plan);
  if (last > 0) counter.see(last);
}

/** Takes the next `count` ids, and gives the last of them. */
export async function advanceSequence(table: Table, count: number): Promise<number> {
  const { hashtag, key, counter } = sequenceOf(table);
  const exhausted = () => {
    throw new LimitError(`The sequence of ${table.declared.name} has run out of safe integers.`);
  };
  const max = Number.MAX_SAFE_INTEGER - count;
  for (;;) {
    if (counter.highest > max) exhausted();
    const plan = new Plan(hashtag)
      .expect({ read: readAt({ key }), min: 0, max }, exhausted)
      .run(counter.restore())
      .run({ name: 'INCRBY', key, args: [String(count)], reply: true });
    plan.locks.push(key);
    const [restored, last] = (await table.context.committer.tryCommit(plan)).replies;
    counter.noteRestore(restored);
    if (counter.accept(Number(last), count)) return Number(last);
  }
}
