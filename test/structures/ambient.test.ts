import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { refused } from '../support/shop';
import { topologies } from '../support/servers';
import { latch, openStore, Product, range } from './setup';

const fail = () => Promise.reject(new RangeError('no'));
const call = (method, ...args) => fc.tuple(fc.constant(method), ...args);
const small = fc.integer({ min: 0, max: 3 });
const word = fc.constantFrom('a', 'b', 'ç');
const bytes = fc.constantFrom(Buffer.of(255, 0), Buffer.of(254), Buffer.of());
const several = (item) => fc.array(item, { maxLength: 3 });
const keyed = ['delete', 'exists', 'persist'].map((name) => call(name));
const collection = [...keyed, call('size'), call('expire', fc.constant(500))];
const listCalls = [call('push', bytes), call('pushMany', several(bytes)), call('pop'), call('pop')];

const KINDS: [string, object, fc.Arbitrary<any[]>[], (structure, id) => Promise<unknown>][] = [
  ['cache', { type: Buffer }, [...keyed, call('set', bytes), call('get')], (s, id) => s.get(id)],
  ['counter', {}, [...keyed, call('increment', small), call('get')], (s, id) => s.get(id)],
  [
    'map',
    { type: 'int' },
    [
      ...[call('set', word, small), call('increment', word, small), call('entries')],
      ...['get', 'has', 'remove'].map((name) => call(name, word)),
      ...collection,
    ],
    (s, id) => s.entries(id),
  ],
  [
    'map',
    { type: Buffer },
    [call('set', word, bytes), call('get', word), call('entries'), call('remove', word)],
    (s, id) => s.entries(id),
  ],
  ['list', { type: Buffer }, [...listCalls, ...collection], (s, id) => s.range(id)],
  ['list', { type: Buffer, cap: 3 }, [...listCalls, ...collection], (s, id) => s.range(id)],
  ['queue', {}, [call('push', word), call('pushMany', several(word))], (s, id) => s.size(id)],
  [
    'set',
    {},
    [...['add', 'has', 'remove'].map((name) => call(name, word)), ...collection].concat(
      call('addMany', several(word)),
    ),
    async (s, id) => (await s.members(id)).sort(),
  ],
  [
    'leaderboard',
    {},
    [
      ...[call('set', word, small), call('increment', word, fc.constant(0.1))],
      ...[call('score', word), call('remove', word), ...collection],
    ],
    (s, id) => s.top(id),
  ],
  [
    'uniqueCounter',
    {},
    [...keyed, call('add', word), call('addMany', several(word))],
    (s, id) => s.count(id),
  ],
];

test.each(KINDS)(
  'a %s with %j answers and ends in a transaction as it does outside',
  async (kind, options, calls, read) => {
    const { store } = await openStore();
    const structure = store[kind]('s', options);
    const steps = fc.array(fc.oneof(...calls), { maxLength: 8, size: 'max' });
    const run = async (id, some) => {
      const answers = [];
      for (const [method, ...args] of some) answers.push(await structure[method](id, ...args));
      return answers;
    };
    let next = 0;
    const property = fc.asyncProperty(steps, steps, steps, steps, async (...lists) => {
      const [stored, first, undone, last] = lists;
      const [plain, joined] = [next++, next++];
      await Promise.all([run(plain, stored), run(joined, stored)]);
      const before = await read(structure, joined);
      const expected = await run(plain, [...first, ...last]);
      const answers = await store.transaction(async () => {
        const early = await run(joined, first);
        await store.transaction(() => run(joined, undone).then(fail)).catch(() => undefined);
        const late = await store.transaction(() => run(joined, last));
        expect(await store.outsideTransaction(() => read(structure, joined))).toEqual(before);
        return [...early, ...late];
      });
      expect(answers).toEqual(expected);
      expect(await read(structure, joined)).toEqual(await read(structure, plain));
    });
    await fc.assert(property, { seed: 12, numRuns: 60 });
  },
);

describe.each(topologies)('on %s', (topology) => {
  test('concurrent transactions act on true answers', async () => {
    const { store } = await openStore(topology);
    const group = 'g';
    const [likes, count] = [store.set('likes', { group }), store.counter('count', { group })];
    const stack = store.list('stack', { group, type: 'int' });
    const cache = store.cache('c', { group, type: () => Product, storage: 'protobuf' });
    await stack.pushMany(1, range(12));
    const like = (n) =>
      store.transaction(async () => {
        if (await likes.add(1, `u${n % 4}`)) await count.increment(1);
        await cache.set(1, { name: 'n', cents: ((await cache.get(1))?.cents ?? 0n) + 200n });
        return stack.pop(1);
      });
    const popped = await Promise.all(range(12).map(like));
    expect([new Set(popped).size, await stack.size(1)]).toEqual([12, 0]);
    expect([await count.get(1), (await cache.get(1)).cents]).toEqual([4, 2400n]);
  });
});

test('ttl has one rule: seconds rounded up, also of what a transaction has set', async () => {
  const { store } = await openStore();
  const [cache, hits] = [store.cache('c', { ttl: 10.2 }), store.counter('h', { window: 20.2 })];
  const body = async () => {
    await Promise.all([cache.set(1, 'v'), cache.set(2, 'v', { ttl: null }), hits.increment(1)]);
    await cache.set(3, 'v').then(() => cache.expire(3, 30.9));
    await refused(cache.ttl(4), 'NotFoundError');
    return Promise.all([cache.ttl(1), cache.ttl(2), cache.ttl(3), hits.ttl(1)]);
  };
  expect(await store.transaction(body)).toEqual([11, null, 31, 21]);
  expect(await Promise.all([cache.ttl(2), cache.ttl(3)])).toEqual([null, 31]);
});

test('a write that cannot be held back is refused', async () => {
  const { store } = await openStore();
  const calls = [() => store.queue('q').delete(1), () => store.uniqueCounter('u').merge(1, [2])];
  const message = expect.stringContaining('outsideTransaction');
  for (const one of calls) await refused(store.transaction(one), 'ValidationError', { message });
});

test('a message is acknowledged with the commit', async () => {
  const { store } = await openStore();
  const queue = store.queue('q');
  await queue.push(1, 'job');
  const message = await queue.take(1);
  await refused(
    store.transaction(() => message.ack().then(fail)),
    'RangeError',
  );
  expect(await queue.pending(1)).toBe(1);
  const twice = async () => [await message.ack(), await message.ack()];
  expect([await store.transaction(twice), await queue.pending(1)]).toEqual([[true, false], 0]);
});

test('a loader caches nothing that its transaction may undo', async () => {
  const { store } = await openStore();
  const [cache, counter] = [store.cache('c'), store.counter('n')];
  const load = (id) => cache.getOrLoad(id, () => counter.get(1));
  const body = async () => {
    await counter.increment(1, 5);
    await Promise.all([cache.set(2, 9), cache.delete(3)]);
    expect([await load(1), await load(2), await load(3)]).toEqual([0, 9, 5]);
    await fail();
  };
  await refused(store.transaction(body), 'RangeError');
  expect(await cache.getMany([1, 2, 3])).toEqual([0, null, null]);
});

describe('a lock that is released inside a transaction', () => {
  test.each([
    ['commits', () => undefined, 2],
    ['throws', fail, 0],
  ])('is kept until that %s', async (_, end, count) => {
    const { store } = await openStore();
    const [locks, counter] = [store.lock('l', { ttl: 0.3 }), store.counter('n')];
    const [released, proceed] = [latch(), latch()];
    const done = store.transaction(async () => {
      await locks.using(1, () => counter.increment(1));
      await locks.using(1, () => counter.increment(1), { timeout: 0 });
      released.open();
      await proceed.then(end);
    });
    await released;
    await sleep(400);
    expect(await locks.tryAcquire(1)).toBeNull();
    proceed.open();
    await Promise.allSettled([done]);
    expect([!!(await locks.tryAcquire(1)), await counter.get(1)]).toEqual([true, count]);
  });

  test('stops the commit if it is lost by then', async () => {
    const { store, client } = await openStore();
    const [locks, counter] = [store.lock('l'), store.counter('n')];
    const body = async () => {
      await locks.using(1, () => counter.increment(1));
      await client.del(locks.keyOf(1));
    };
    await refused(store.transaction(body), 'ConflictError');
    expect(await counter.get(1)).toBe(0);
  });
});
