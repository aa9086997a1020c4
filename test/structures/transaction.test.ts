import { Entity, Field, PrimaryKey } from 'keywright';
import { topologies } from '../support/servers';
import { sandbox } from '../support/store';
import { ascending, named, range } from './setup';

@Entity('order', { group: 'sales' })
class Order {
  @PrimaryKey({ type: 'int' }) id;
  @Field({ type: 'int' }) items;
}

async function openShop(topology, options = {}) {
  const box = await sandbox(topology);
  const store: any = await box.open([Order], options);
  const make = (kind, more = {}) => store[kind]('s', { group: 'sales', ...more });
  return { ...box, store, make };
}

describe.each(topologies)('structures in a transaction on %s', (topology) => {
  test('commit with its records, or not at all', async () => {
    const { store, make } = await openShop(topology);
    const all = [
      'cache',
      'counter',
      'map',
      'list',
      'queue',
      'set',
      'leaderboard',
      'uniqueCounter',
    ].map((kind) => make(kind));
    const [cache, counter, map, list, queue, set, board, unique] = all;
    const body = async (tx) => {
      await tx.repository(Order).upsert({ id: 1, items: 1 });
      await tx.structure(cache).set(1, 'v');
      await tx.structure(counter).increment(1);
      await tx.structure(map).set(1, 'f', 'v');
      await tx.structure(list).push(1, 'v');
      await tx.structure(queue).push(1, 'v');
      await tx.structure(set).add(1, 'v');
      await tx.structure(board).increment(1, 'v');
      await tx.structure(unique).add(1, 'v');
    };
    const sizes = () =>
      Promise.all([
        store.repository(Order).count(),
        cache.exists(1).then(Number),
        counter.get(1),
        unique.count(1),
        ...[map, list, queue, set, board].map((one) => one.size(1)),
      ]);
    await expect(
      store.transaction((tx) => body(tx).then(() => Promise.reject(new Error('no')))),
    ).rejects.toThrow('no');
    expect(await sizes()).toEqual(range(9).map(() => 0));
    await store.transaction(body);
    expect(await sizes()).toEqual(range(9).map(() => 1));
  });

  test('a checkout runs again if the cart changes', async () => {
    const { store, make } = await openShop(topology);
    const carts = make('map', { type: 'int' });
    await carts.set(9, 'tea', 2);
    const changes = [() => carts.set(9, 'cup', 1), () => carts.increment(9, 'tea')];
    await store.transaction(async (tx) => {
      const cart = await tx.structure(carts).entries(9);
      await store.outsideTransaction(() => changes.shift()?.());
      await tx
        .repository(Order)
        .insert({ id: 1, items: [...cart.values()].reduce((a, b) => a + b) });
      await tx.structure(carts).delete(9);
    });
    expect([(await store.repository(Order).findById(1)).items, await carts.size(9)]).toEqual([
      4, 0,
    ]);
  });

  test('concurrent ones lose no update', async () => {
    const { store, make } = await openShop(topology);
    const [counter, likes, board] = [make('counter'), make('set'), make('leaderboard')];
    const like = (user) =>
      store.transaction(async (tx) => {
        if (await tx.structure(likes).has(1, user)) return [];
        await tx.structure(likes).add(1, user);
        await tx.structure(board).increment(1, 'post', 0.1);
        return tx.structure(counter).increment(1);
      });
    const counts = await Promise.all(range(16).map((n) => like(`u${n % 8}`)));
    expect(ascending(counts.flat())).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(await board.score(1, 'post')).toBe(range(8).reduce((sum) => sum + 0.1, 0));
  });

  test('another hashtag joins only off Cluster', async () => {
    const { store, make } = await openShop(topology);
    const result = await store
      .transaction(
        async (tx) =>
          (await tx.structure(make('counter')).increment(1)) +
          (await tx.structure(store.counter('other')).increment(1)),
      )
      .catch((error) => error.name);
    expect(result).toBe(topology === 'cluster' ? 'CrossSlotError' : 2);
  });
});

test('a transaction sees its own writes, awaited or not', async () => {
  const { store, make } = await openShop('standalone');
  const map = make('map', { type: 'int' });
  await Promise.all([map.set(1, 'a', 1), map.set(1, 'b', 2), map.set(2, 'a', 7)]);
  const seen = await store.transaction((tx) => {
    const own = tx.structure(map);
    const writes = [
      own.increment(1, 'a'),
      own.remove(1, 'b'),
      own.set(1, 'c', 5),
      own.increment(1, 'c'),
      own.delete(2),
      own.increment(2, 'a'),
    ];
    return Promise.all([own.entries(1), own.entries(2), ...writes]);
  });
  const expected = [
    new Map([
      ['a', 2],
      ['c', 6],
    ]),
    new Map([['a', 1]]),
  ];
  expect(seen.slice(0, 2)).toEqual(expected);
  expect([await map.entries(1), await map.entries(2)]).toEqual(expected);
});

test('a lost lock, a returned message or a key of another type stops the whole commit', async () => {
  const { store, make, client } = await openShop('standalone');
  const [queue, list] = [make('queue'), make('list')];
  const lock = await make('lock').acquire(1);
  await queue.push(1, 'job');
  const message = await queue.take(1);
  const insertWith = (id, call) =>
    store.transaction((tx) =>
      Promise.all([tx.repository(Order).insert({ id, items: 1 }), call(tx)]),
    );
  const underLock = (tx) => tx.structure(lock).assertHeld();
  const acking = (tx) => tx.structure(queue).ack(message);
  await insertWith(1, underLock);
  const outcomes = await Promise.allSettled([insertWith(2, acking), insertWith(3, acking)]);
  expect(outcomes.map((one: any) => one.reason?.name).sort()).toEqual(['ConflictError', undefined]);
  await lock.release();
  await expect(insertWith(4, underLock)).rejects.toThrow('was lost');
  await client.set(list.keyOf(1), 'x');
  await expect(insertWith(5, (tx) => tx.structure(list).push(1, 'v'))).rejects.toMatchObject(
    named('CorruptRecordError'),
  );
  expect([await store.repository(Order).count(), await queue.pending(1)]).toEqual([2, 0]);
});

test("the strict limit counts a transaction's writes together", async () => {
  const { open } = await sandbox();
  const store: any = await open([], { policy: 'strict' });
  const set = store.set('s', { type: 'int', ttl: 100 });
  await set.addMany(1, range(4999));
  const add = (...members) =>
    store.transaction((tx) => Promise.all(members.map((n) => tx.structure(set).add(1, n))));
  await expect(add(-1, -2)).rejects.toMatchObject(named('LimitError'));
  await add(-1, 5);
  expect(await set.size(1)).toBe(5000);
  const other = await open([]);
  await expect(other.transaction((tx: any) => tx.structure(set).has(1, 1))).rejects.toThrow(
    'another store',
  );
});
