import fc from 'fast-check';
import { topologies, until } from '../support/servers';
import { latch, named, openStore, Product, range } from './setup';

describe.each(topologies)('cache on %s', (topology) => {
  test('sets, gets and deletes values', async () => {
    const { store, client, prefix } = await openStore(topology);
    const pages = store.cache('page', { type: String });
    await pages.set('a b:c', 'hello');
    await pages.set(9, '');
    expect(await client.get(`${prefix}:{cache.page}:id:a%20b%3Ac`)).toBe('hello');
    expect(await pages.getMany(['9', 'none', 'a b:c'])).toEqual(['', null, 'hello']);
    expect(await pages.getMany(range(1200))).toEqual(
      range(1200).map((id) => (id === 9 ? '' : null)),
    );
    expect([await pages.delete(9), await pages.delete(9), await pages.get(9)]).toEqual([
      true,
      false,
      null,
    ]);
  });

  test.each(['json', 'protobuf'])('keeps a class as %s', async (storage) => {
    const { store } = await openStore(topology);
    const products = store.cache('product', { type: () => Product, storage });
    await products.set(1, { name: 'Tea', cents: 9007199254740995n });
    const product = await products.get(1);
    expect(product).toBeInstanceOf(Product);
    expect({ ...product }).toEqual({ name: 'Tea', cents: 9007199254740995n, tags: [] });
    await expect(products.set(1, { name: 7, cents: 1n })).rejects.toThrow(
      'cache product.value.name',
    );
  });

  test('runs one loader for the callers of several stores', async () => {
    const { store, open, keys } = await openStore(topology);
    const caches = [store, await open([]), await open([])].map((one) => one.cache('slow'));
    const loading = latch();
    const load = jest.fn(() => loading);
    const calls = range(30).map((at) => caches[at % 3].getOrLoad(1, load));
    await until('the loader runs', () => load.mock.calls.length > 0);
    expect([
      await caches[0].get(1),
      await caches[0].exists(1),
      await caches[0].expire(1, 99),
    ]).toEqual([null, false, false]);
    loading.open({ n: 1 });
    const values = await Promise.all(calls);
    expect(values).toEqual(range(30).map(() => ({ n: 1 })));
    expect(new Set(values).size).toBe(30);
    expect(load).toHaveBeenCalledTimes(1);
    expect((await keys()).filter((key) => !key.includes('receipts'))).toEqual([caches[0].keyOf(1)]);
  });
});

test.each(['json', 'protobuf'])('every type comes back exactly as %s', async (storage) => {
  const { store } = await openStore();
  const text = fc.string({ unit: 'binary' });
  const cases = [
    [String, text],
    [Number, fc.double({ noNaN: true })],
    ['int', fc.maxSafeInteger()],
    [Boolean, fc.boolean()],
    [BigInt, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)],
    [Date, fc.date({ noInvalidDate: true })],
    [Buffer, fc.uint8Array().map((bytes) => Buffer.from(bytes))],
    [[String], fc.array(text)],
    [{ A: '1', B: 1 }, fc.constantFrom('1', 1)],
    ['json', fc.array(fc.oneof(text, fc.integer(), fc.constant(null)))],
  ];
  for (const [at, [type, arbitrary]] of cases.entries()) {
    const options = { type, storage };
    const [cache, map, list, queue] = ['cache', 'map', 'list', 'queue'].map((kind) =>
      store[kind](`t${at}`, options),
    );
    for (const value of fc.sample(arbitrary as never, { seed: 7, numRuns: 15 })) {
      await Promise.all([
        cache.set(1, value),
        map.set(1, 'f', value),
        list.push(1, value),
        queue.push(1, value),
      ]);
      const read = [
        await map.get(1, 'f'),
        ...(await Promise.all([
          cache.get(1),
          map.get(1, 'f'),
          map.entries(1).then((all) => all.get('f')),
        ])),
        ...(await list.range(1, { limit: 1 })),
        await list.pop(1),
        (await queue.take(1)).value,
      ];
      expect(read).toEqual(range(7).map(() => value));
    }
  }
});

test('a failed or empty load stores nothing, and the next caller loads again', async () => {
  const { store, client } = await openStore();
  const cache = store.cache('c', { type: 'int' });
  const fail = jest.fn(() => Promise.reject(new Error('database down')));
  const outcomes = await Promise.allSettled([cache.getOrLoad(1, fail), cache.getOrLoad(1, fail)]);
  expect(outcomes.map((one: any) => one.reason.message)).toEqual([
    'database down',
    'database down',
  ]);
  expect(fail).toHaveBeenCalledTimes(1);
  await expect(cache.getOrLoad(1, () => 'x')).rejects.toMatchObject(named('ValidationError'));
  expect(await cache.getOrLoad(1, () => undefined)).toBeNull();
  expect(await client.exists(cache.keyOf(1))).toBe(0);
  expect(await cache.getOrLoad(1, () => 0, { ttl: 50 })).toBe(0);
  expect(await cache.getOrLoad(1, fail)).toBe(0);
  expect(await cache.ttl(1)).toBeGreaterThan(40);
});

test.each([
  ['delete', (cache) => cache.delete(1), 'fresh'],
  ['set', (cache) => cache.set(1, 'set'), 'set'],
])('a load that a %s overtakes is neither stored nor shared', async (_, overtake, expected) => {
  const { store, open } = await openStore();
  const cache = store.cache('c');
  const [started, loading] = [latch(), latch()];
  const stale = cache.getOrLoad(1, () => (started.open(), loading));
  await started;
  await overtake((await open([])).cache('c'));
  const later = cache.getOrLoad(1, () => 'fresh');
  await cache.get(1);
  loading.open('stale');
  expect([await stale, await later, await cache.get(1)]).toEqual(['stale', expected, expected]);
});

test('a loader that hangs holds the others up only for loadTtl', async () => {
  const { store } = await openStore();
  const cache = store.cache('c', { loadTtl: 0.3 });
  const [started, loading] = [latch(), latch()];
  const hung = cache.getOrLoad(1, () => (started.open(), loading));
  await started;
  expect(await cache.getOrLoad(1, () => 'second')).toBe('second');
  loading.open('first');
  expect(await hung).toBe('first');
  // On a slow machine the second load may have outrun its loadTtl too.
  expect(['second', null]).toContain(await cache.get(1));
});

test('a stored value of another type is a CorruptRecordError with its key', async () => {
  const { store, client } = await openStore();
  const cache = store.cache('c', { type: 'int' });
  await client.set(cache.keyOf(1), 'secret');
  const error = await cache.get(1).catch((caught) => caught);
  expect(error).toMatchObject({ name: 'CorruptRecordError', key: cache.keyOf(1) });
  expect(error.message).not.toContain('secret');
  await client.sadd(cache.keyOf(2), 'x');
  await expect(cache.getOrLoad(2, () => 1)).rejects.toMatchObject(named('CorruptRecordError'));
});

test('close waits for a loader that hangs only for loadTtl', async () => {
  const { store } = await openStore();
  const [started, loading] = [latch(), latch()];
  const hung = store
    .cache('c', { loadTtl: 0.2 })
    .getOrLoad(1, () => (started.open(), loading))
    .catch((error) => error);
  await started;
  let closed = false;
  void store.close().then(() => (closed = true));
  await until('the store has closed', () => closed).finally(() => loading.open('late'));
  expect(await hung).toMatchObject(named('ConnectionError'));
});

test('close lets a loader finish, and stores its value', async () => {
  const { store, client } = await openStore();
  const cache = store.cache('c', { type: String });
  const [started, loading] = [latch(), latch()];
  const slow = cache.getOrLoad(1, () => (started.open(), loading));
  await started;
  const closing = store.close();
  await client.ping();
  loading.open('late');
  await closing;
  expect([await slow, await client.get(cache.keyOf(1))]).toEqual(['late', 'late']);
});
