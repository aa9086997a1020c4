import { Plan, readCell } from '../../engine/commit/plan';
import { LimitError } from '../../common/errors';
import type { Table } from '../table';

function sequenceOf({ context, declared }: Table) {
  const slot = context.keyspace.slot(declared.name);
  return { slot, key: `${slot}meta:sequence` };
}

/** The last id that an entity's sequence gave, if it has given any. */
export async function readSequence(table: Table): Promise<number | undefined> {
  return Number(await table.context.link.call('get', [sequenceOf(table).key])) || undefined;
}

/** Keeps a sequence from giving `last`, or any id below it, again. */
export async function raiseSequence(table: Table, last: number): Promise<void> {
  const { slot, key } = sequenceOf(table);
  const when = { read: readCell({ key }), min: 0, max: last };
  const plan = new Plan(slot).run({ name: 'SET', key, args: [String(last)], when });
  await table.context.committer.apply(plan);
}

/** Takes the next `count` ids, and gives the last of them. */
export async function advanceSequence(table: Table, count: number): Promise<number> {
  const { slot, key } = sequenceOf(table);
  const exhausted = () => {
    throw new LimitError(`The sequence of ${table.declared.name} has run out of safe integers.`);
  };
  const plan = new Plan(slot)
    .expect({ read: readCell({ key }), min: 0, max: Number.MAX_SAFE_INTEGER - count }, exhausted)
    .run({ name: 'INCRBY', key, args: [String(count)], reply: true });
  plan.locks.push(key);
  const { replies } = await table.context.committer.apply(plan);
  return Number(replies[0]);
}
