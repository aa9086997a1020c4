import fc from 'fast-check';
import { topologies } from '../support/servers';
import { ascending, collect, named, openStore, range } from './setup';

describe.each(topologies)('on %s', (topology) => {
  test('a map is a cart', async () => {
    const { store, client } = await openStore(topology);
    const carts = store.map('cart', { type: 'int' });
    expect([await carts.set(9, 1001, 1), await carts.set(9, '1001', 2)]).toEqual([true, false]);
    expect([await carts.increment(9, 1001), await carts.increment(9, '__proto__', 5)]).toEqual([
      3, 5,
    ]);
    expect(await client.hget(carts.keyOf(9), '1001')).toBe('3');
    expect([...(await carts.entries(9))]).toEqual([
      ['1001', 3],
      ['__proto__', 5],
    ]);
    expect([await carts.remove(9, 1001), await carts.remove(9, 1001)]).toEqual([true, false]);
    expect(
      await Promise.all([carts.size(9), carts.has(9, 1001), carts.get(9, 1001), carts.entries(8)]),
    ).toEqual([1, false, null, new Map()]);
  });

  test('a list is a stack, or a feed with a cap', async () => {
    const { store } = await openStore(topology);
    const stack = store.list('undo', { type: String });
    const calls = [
      stack.push(1, 'a'),
      stack.push(1, 'b'),
      stack.pop(1),
      stack.pop(1),
      stack.pop(1),
    ];
    expect(await Promise.all(calls)).toEqual([1, 2, 'b', 'a', null]);
    const feed = store.list('feed', { type: 'int', cap: 8 });
    expect(await feed.pushMany(1, range(20))).toBe(8);
    expect(await feed.range(1, { limit: 5 })).toEqual([19, 18, 17, 16, 15]);
    expect(await feed.range(1, { offset: 6 })).toEqual([13, 12]);
    expect(await Promise.all([feed.range(1, { limit: 0 }), feed.range(2), feed.size(1)])).toEqual([
      [],
      [],
      8,
    ]);
  });

  test('a set holds likes and follows', async () => {
    const { store } = await openStore(topology);
    const follows = store.set('follows');
    await follows.addMany('A', ['b', 'c', 'd']);
    expect(await follows.addMany('B', ['a', 'c', 'd', 'e', 'e'])).toBe(4);
    expect((await follows.intersection('A', 'B')).sort()).toEqual(['c', 'd']);
    expect((await follows.difference('B', 'A')).sort()).toEqual(['a', 'e']);
    expect((await follows.union('A', 'B')).sort()).toEqual([...'abcde']);
    expect([
      await follows.add('A', 'b'),
      await follows.add('A', ''),
      await follows.remove('A', 'b'),
    ]).toEqual([false, true, true]);
    expect([
      await follows.has('A', 'b'),
      await follows.has('A', ''),
      await follows.size('A'),
    ]).toEqual([false, true, 3]);
    expect((await follows.members('A')).sort()).toEqual(['', 'c', 'd']);
  });

  test('large ones are read in pages', async () => {
    const { store } = await openStore(topology);
    const [set, list, map] = ['set', 'list', 'map'].map((kind) =>
      store[kind]('big', { type: 'int' }),
    );
    const all = range(2600);
    const thirds = all.filter((n) => n % 3 === 0);
    await Promise.all([
      set.addMany('all', all),
      set.addMany('thirds', [...thirds, -1]),
      list.pushMany(1, all),
      ...all.map((n) => map.set(1, n, n)),
    ]);
    const sorted = async (iterable) => ascending(await collect(iterable));
    expect(await sorted(set.iterate('all'))).toEqual(all);
    expect(await sorted(set.iterateIntersection('all', 'thirds'))).toEqual(thirds);
    expect(await sorted(set.iterateDifference('all', 'thirds'))).toEqual(all.filter((n) => n % 3));
    expect(await sorted(set.iterateUnion('thirds', 'all'))).toEqual([-1, ...all]);
    expect(ascending((await collect(map.iterate(1))).map(([, n]) => n))).toEqual(all);
    expect(await list.range(1, { offset: 7, limit: 1234 })).toEqual(
      all.toReversed().slice(7, 1241),
    );
    const seen = [];
    for await (const n of list.iterate(1)) if (seen.push(n) % 400 === 0) await list.push(1, -1);
    expect(seen).toEqual(all.toReversed());
  });
});

test('set algebra agrees with a model', async () => {
  const { store } = await openStore();
  const set = store.set('s', { type: 'int' });
  const members = fc.uniqueArray(fc.nat(12));
  const property = fc.asyncProperty(
    fc.tuple(members, members, members),
    fc.array(fc.nat(2), { minLength: 1, maxLength: 4 }),
    async (sets, ids) => {
      await Promise.all(sets.flatMap((some, id) => [set.delete(id), set.addMany(id, some)]));
      const [first, ...others] = ids.map((id) => sets[id]);
      const expected = {
        Intersection: first.filter((n) => others.every((one) => one.includes(n))),
        Difference: first.filter((n) => !others.some((one) => one.includes(n))),
        Union: [...new Set([first, ...others].flat())],
      };
      for (const [name, result] of Object.entries(expected)) {
        expect(ascending(await set[name.toLowerCase()](...ids))).toEqual(ascending(result));
        expect(ascending(await collect(set[`iterate${name}`](...ids)))).toEqual(ascending(result));
      }
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test('calls that are not awaited apply in their order', async () => {
  const { store } = await openStore();
  const list = store.list('l', { type: 'int', cap: 4 });
  const property = fc.asyncProperty(
    fc.array(fc.option(fc.nat(), { freq: 3 }), { maxLength: 200, size: 'max' }),
    async (steps) => {
      await list.delete(1);
      let model = [];
      const expected = steps.map((n) =>
        n === null ? (model.shift() ?? null) : (model = [n, ...model].slice(0, 4)).length,
      );
      expect(
        await Promise.all(steps.map((n) => (n === null ? list.pop(1) : list.push(1, n)))),
      ).toEqual(expected);
      expect(await list.range(1)).toEqual(model);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 25 });
});

test('a member has one form', async () => {
  const { store } = await openStore();
  expect(await store.set('n', { type: Number }).addMany(1, [0, -0, 1e21])).toBe(2);
  const bytes = store.set('b', { type: Buffer });
  await bytes.add(1, Buffer.from('c328fe', 'hex'));
  expect(await bytes.members(1)).toEqual([Buffer.from('c328fe', 'hex')]);
  expect(() => store.set('j', { type: 'json' })).toThrow('must be scalars');
});

test('pop leaves a value that it cannot read', async () => {
  const { store } = await openStore();
  await store.list('l', { type: String }).push(1, 'text');
  await expect(store.list('l', { type: 'int' }).pop(1)).rejects.toMatchObject(
    named('CorruptRecordError'),
  );
  expect(await store.list('l', { type: String }).pop(1)).toBe('text');
});

test('a map increments only whole numbers', async () => {
  const { store } = await openStore();
  const map = store.map('m', { type: Number });
  await map.set(1, 'f', 1.5);
  await expect(map.increment(1, 'f')).rejects.toMatchObject(named('ValidationError'));
  expect(await map.get(1, 'f')).toBe(1.5);
  await expect(store.map('s', { type: String }).increment(1, 'f')).rejects.toThrow("type: 'int'");
});
