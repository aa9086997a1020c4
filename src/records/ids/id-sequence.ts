import { LimitError } from '../../common/errors';
import { readAt } from '../../engine/commit/location';
import { Plan } from '../../engine/commit/plan';
import type { Table } from '../table';

const sequenceOf = ({ context, declared }: Table) => context.keyspace.sequenceOf(declared.name);

/** The last id that an entity's sequence gave, if it has given any. */
export async function readSequence(table: Table): Promise<number | undefined> {
  return Number(await table.context.connection.call('get', [sequenceOf(table).key])) || undefined;
}

/** Keeps a sequence from giving `last`, or any id below it, again. */
export async function raiseSequence(table: Table, last: number): Promise<void> {
  const { hashtag, key } = sequenceOf(table);
  const when = { read: readAt({ key }), min: 0, max: last };
  const plan = new Plan(hashtag).run({ name: 'SET', key, args: [String(last)], when });
  await table.context.committer.tryCommit(plan);
}

/** Takes the next `count` ids, and gives the last of them. */
export async function advanceSequence(table: Table, count: number): Promise<number> {
  const { hashtag, key } = sequenceOf(table);
  const exhausted = () => {
    throw new LimitError(`The sequence of ${table.declared.name} has run out of safe integers.`);
  };
  const plan = new Plan(hashtag)
    .expect({ read: readAt({ key }), min: 0, max: Number.MAX_SAFE_INTEGER - count }, exhausted)
    .run({ name: 'INCRBY', key, args: [String(count)], reply: true });
  plan.locks.push(key);
  const { replies } = await table.context.committer.tryCommit(plan);
  return Number(replies[0]);
}
