import { Entity, PrimaryKey } from 'keywright';
import { named, openStore, range } from './setup';

/** For each kind: a write that adds, one that removes where there is one, and a read. */
const KINDS = {
  cache: { add: (s, id, n, o) => s.set(id, `v${n}`, o) },
  counter: { add: (s, id, n, o) => s.increment(id, 1, o), read: (s, id) => s.get(id) },
  map: {
    add: (s, id, n, o) => s.set(id, n, 'v', o),
    remove: (s, id, n) => s.remove(id, n),
    read: (s, id) => s.entries(id),
  },
  list: {
    add: (s, id, n, o) => s.push(id, `v${n}`, o),
    remove: (s, id) => s.pop(id),
    read: (s, id) => s.range(id),
  },
  set: {
    add: (s, id, n, o) => s.add(id, `v${n}`, o),
    remove: (s, id, n) => s.remove(id, `v${n}`),
    read: (s, id) => s.members(id),
  },
  leaderboard: {
    add: (s, id, n, o) => s.increment(id, `v${n}`, n - 1, o),
    remove: (s, id, n) => s.remove(id, `v${n}`),
    read: (s, id) => s.top(id),
  },
  uniqueCounter: { add: (s, id, n, o) => s.add(id, `v${n}`, o), read: (s, id) => s.count(id) },
} as any;

describe.each(Object.keys(KINDS))('%s', (kind) => {
  const { add, remove, read } = KINDS[kind];

  test('a write that adds starts the ttl, and a removal keeps the deadline', async () => {
    const { store } = await openStore();
    const structure = store[kind]('s', { ttl: 1000 });
    const hundreds = async () => Math.round((await structure.ttl(1)) / 100);
    await expect(structure.ttl(1)).rejects.toMatchObject(named('NotFoundError'));
    expect([await structure.expire(1, 5), await structure.exists(1)]).toEqual([false, false]);
    await add(structure, 1, 1, { ttl: 300 });
    expect(await hundreds()).toBe(3);
    await add(structure, 1, 2);
    expect(await hundreds()).toBe(10);
    expect(await structure.expire(1, 200)).toBe(true);
    await remove?.(structure, 1, 2);
    expect(await hundreds()).toBe(2);
    await add(store[kind]('s'), 1, 3);
    expect(await hundreds()).toBe(kind === 'cache' ? 0 : 2);
    await add(structure, 1, 4, { ttl: null });
    expect([await structure.ttl(1), await structure.persist(1)]).toEqual([null, true]);
  });

  test('bad ids and options are refused, and nothing is written', async () => {
    const { store, keys } = await openStore();
    const structure = store[kind]('s');
    for (const id of [undefined, null, '', 1.5, {}, '\ud800']) {
      await expect(add(structure, id, 1)).rejects.toMatchObject(named('ValidationError'));
    }
    for (const options of [{ ttl: 0 }, { ttl: '5' }, { tll: 5 }, 5]) {
      await expect(add(structure, 1, 1, options)).rejects.toMatchObject(named('ValidationError'));
    }
    await expect(add(structure, 'x'.repeat(4097), 1)).rejects.toMatchObject(named('LimitError'));
    expect(() => store[kind]('s', { tll: 5 })).toThrow('has no option tll');
    for (const name of ['3', 'a:b', 'a}', '', undefined])
      expect(() => store[kind](name)).toThrow('must start with a letter');
    expect(await keys()).toEqual([]);
    await store.close();
    await expect(add(structure, 1, 1)).rejects.toMatchObject(named('ConnectionError'));
  });

  if (!read) return;
  test('a key of another type fails only its own calls', async () => {
    const { store, client } = await openStore();
    const structure = store[kind]('s', { ttl: 100 });
    const key = structure.keyOf('bad');
    await (kind === 'counter' ? client.sadd(key, 'x') : client.set(key, 'x'));
    const corrupt = { status: 'rejected', reason: { name: 'CorruptRecordError', key } };
    for (const call of [add, read, remove].filter(Boolean)) {
      const outcomes = await Promise.allSettled(
        ['a', 'bad', 'b'].map((id) => call(structure, id, 1)),
      );
      expect(outcomes).toMatchObject([{ status: 'fulfilled' }, corrupt, { status: 'fulfilled' }]);
    }
    expect(await Promise.allSettled([read(structure, 'bad')])).toMatchObject([corrupt]);
    expect(await client.ttl(key)).toBe(-1);
  });
});

test('kinds, names, groups and entities never share a key', async () => {
  @Entity('sales')
  class Sale {
    @PrimaryKey({ type: 'int' }) id;
  }
  const { open, keys, prefix } = await openStore();
  const store: any = await open([Sale]);
  await store.repository(Sale).insert({ id: 1 });
  const before = await keys();
  const places = [['a'], ['a.b'], ['a', { group: 'sales' }], ['sales']];
  for (const [kind, { add }] of Object.entries<any>(KINDS)) {
    for (const place of places) await add(store[kind](...place), 1, 1);
  }
  const added = (await keys()).filter((key) => !before.includes(key) && !key.includes('receipts'));
  expect(added).toHaveLength(Object.keys(KINDS).length * places.length);
  expect(added).toContain(`${prefix}:{sales}:@set.a:id:1`);
  expect((await store.check()).problems).toEqual([]);
});

test('naming a structure again gives the same object', async () => {
  const { store } = await openStore();
  expect(store.cache('c', { type: [() => Date] })).toBe(store.cache('c', { type: [() => Date] }));
  expect(store.cache('c', { ttl: 1 })).not.toBe(store.cache('c', { ttl: 2 }));
});

describe('the strict policy', () => {
  const openStrict = () => openStore('standalone', { policy: 'strict' });

  test('needs a deadline', async () => {
    const { store } = await openStrict();
    for (const kind of [...Object.keys(KINDS), 'queue'])
      expect(() => store[kind]('s')).toThrow('needs a deadline');
    const counter = store.counter('s', { window: 10 });
    await expect(counter.persist(1)).rejects.toThrow('keeps a deadline');
    await expect(counter.increment(1, 1, { ttl: null })).rejects.toThrow('keeps a deadline');
    expect(await store.sequence('s').next()).toBe(1);
    expect((await store.lock('s').acquire(1)).fence).toBeGreaterThan(0);
  });

  test('keeps a value to 10 KB', async () => {
    const { store } = await openStrict();
    const cache = store.cache('s', { type: String, ttl: 10 });
    await cache.set(1, 'é'.repeat(5120));
    await expect(cache.set(1, `${'é'.repeat(5120)}x`)).rejects.toMatchObject(named('LimitError'));
  });

  test.each(['map', 'list', 'set', 'leaderboard'])('keeps a %s to 5,000 elements', async (kind) => {
    const { store } = await openStrict();
    const { add, remove } = KINDS[kind];
    const structure = store[kind]('s', { ttl: 100 });
    const outcomes = await Promise.allSettled(range(5010).map((n) => add(structure, 1, n)));
    expect(outcomes.flatMap((one: any) => one.reason?.name ?? [])).toEqual(
      range(10).map(() => 'LimitError'),
    );
    if (kind !== 'list') await Promise.all(range(3).map((n) => add(structure, 1, n)));
    await Promise.all([remove(structure, 1, 7), add(structure, 1, 9999)]);
    expect(await structure.size(1)).toBe(5000);
  });
});

test('a pop that fails gives the list no deadline', async () => {
  const { store, client } = await openStore();
  const list = store.list('s', { type: 'int', ttl: 9 });
  await client.lpush(list.keyOf(1), '1', 'x');
  await expect(list.pop(1)).rejects.toMatchObject(named('CorruptRecordError'));
  expect([await list.size(1), await list.ttl(1)]).toEqual([2, null]);
});

test('a refused value names a fix that structures have', async () => {
  const { store } = await openStore();
  await expect(store.cache('s').set(1, null)).rejects.toThrow('stand for a miss');
  await expect(store.list('s').push(1, undefined)).rejects.toThrow('stand for a miss');
  await expect(store.set('s').add(1, 42)).rejects.toThrow('give it a `type`');
  const acking = store.transaction((tx) => tx.structure(store.queue('s')).ack(null));
  await expect(acking).rejects.toMatchObject(named('ValidationError'));
});
