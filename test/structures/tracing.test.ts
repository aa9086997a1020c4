import { tracingChannel } from 'node:diagnostics_channel';
import { OPERATION_CHANNEL } from 'keywright';
import { afterTest } from '../support/store';
import { collect, openStore } from './setup';

/** The messages of the operations that end from now on. */
function listen() {
  const messages = [];
  const { asyncEnd } = tracingChannel(OPERATION_CHANNEL);
  const note = (message) => messages.push(message);
  asyncEnd.subscribe(note);
  afterTest(() => asyncEnd.unsubscribe(note));
  return messages;
}

const KEYED = { exists: [], ttl: [], expire: [9], persist: [], delete: [] };
const task = () => 'secret';

/** For each kind, its methods with their arguments after the id. */
const CALLS = {
  cache: { set: ['secret'], get: [], getOrLoad: [task], ...KEYED },
  counter: { increment: [], get: [], ...KEYED },
  lock: { using: [task], acquire: [], tryAcquire: [] },
  map: { set: ['f', 1], increment: ['f'], get: ['f'], has: ['f'], entries: [], remove: ['f'] },
  list: { push: ['secret'], pushMany: [['secret']], pop: [], range: [], size: [] },
  queue: { push: ['secret'], pushMany: [['secret']], take: [], size: [], pending: [], delete: [] },
  set: { add: ['m'], addMany: [['m']], has: ['m'], members: [], union: [2], difference: [2] },
  leaderboard: { set: ['m', 1], increment: ['m'], top: [], rank: ['m'], around: ['m'] },
  uniqueCounter: { add: ['m'], addMany: [['m']], count: [], merge: [[2]] },
};

test.each(Object.entries(CALLS))('each call on a %s is one span', async (kind, calls) => {
  const { store } = await openStore();
  const messages = listen();
  for (const [name, args] of Object.entries(calls)) await store[kind]('s')[name]('secret', ...args);
  expect(messages.map(({ operation, entity }) => [operation, entity])).toEqual(
    Object.keys(calls).map((name) => [name, `${kind} s`]),
  );
  expect(JSON.stringify(messages)).not.toContain('secret');
});

test('held locks, messages, iterators, transactions and failures have spans', async () => {
  const { store } = await openStore();
  await store.queue('s').push(1, 'a');
  const [lock, message] = [await store.lock('s').acquire(1), await store.queue('s').take(1)];
  const messages = listen();
  await lock.release();
  await message.ack();
  await store.sequence('s').next();
  await collect(store.list('s').iterate(1));
  await store.transaction((tx) => tx.structure(store.set('s')).add(1, 'a'));
  await expect(store.counter('s').increment(1, 0.5)).rejects.toMatchObject({ value: 0.5 });
  expect(messages.map(({ operation }) => operation).join(' ')).toBe(
    'release ack next iterate add commit increment',
  );
  expect(messages.at(-1).error.name).toBe('ValidationError');
  expect(messages.at(-1).error).not.toHaveProperty('value');
});

test('ids show with traceIds', async () => {
  const { store } = await openStore('standalone', { traceIds: true });
  const messages = listen();
  await store.counter('s').get(9);
  await store.cache('s').getMany([1, 2]);
  expect(messages.map(({ id }) => id)).toEqual([9, [1, 2]]);
});
