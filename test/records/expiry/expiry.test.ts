import {
  FORMATS,
  collect,
  defineUser,
  expectClean,
  ids,
  range,
  refused,
  shop,
} from '../../support/shop';
import { until } from '../../support/servers';
import { sandbox } from '../../support/store';

const SOON = { ttl: 0.05 };

describe.each([...FORMATS.slice(0, 2), ['partitions', { partitions: 3 }]])('%s', (_, options) => {
  const topology = options.partitions ? 'cluster' : 'standalone';
  const gone = ({ client, users }, ...some) =>
    until('the records have expired', async () => {
      const there = await Promise.all(some.map((id) => client.exists(users.keyOf(id))));
      return !there.includes(1);
    });
  /** Seconds left, to the nearest hundred. */
  const left = async (users, id) => {
    const seconds = await users.ttl(id);
    return seconds && Math.round(seconds / 100) * 100;
  };

  test('insert and replace start the ttl of the entity, and other writes keep the deadline', async () => {
    const { users, store, User, client } = await shop({ ...options, ttl: 900 }, { topology });
    await users.insert({ id: 1 });
    expect(await left(users, 1)).toBe(900);
    const user = await users.findById(1);
    expect(await users.expire(1, 600)).toBe(true);
    await users.save(Object.assign(user, { email: 'a' }));
    await users.update(1, { note: 'n' });
    await users.update(1, (one) => void (one.bio = 'b'));
    await users.increment(1, 'score');
    await users.updateMany({ where: { note: 'n' } }, { tags: ['t'] });
    await store.transaction((tx) => tx.repository(User).increment(1, 'score'));
    expect(await left(users, 1)).toBe(600);
    expect(await client.ttl(users.keyOf(1))).toBeGreaterThan(550);
    await users.replace({ id: 1 });
    expect(await left(users, 1)).toBe(900);
    await expectClean(store, 1);
  });

  test('every write takes a ttl, and a read can touch', async () => {
    const { users, store, User } = await shop(options, { topology });
    const writes = [
      (ttl) => users.insertMany([{ id: 1 }], { ttl }),
      (ttl) => users.upsert({ id: 1 }, { ttl }),
      (ttl) => users.replace({ id: 1 }, { ttl }),
      async (ttl) => users.save(await users.findById(1), { ttl }),
      (ttl) => users.update(1, {}, { ttl }),
      (ttl) => users.update(1, () => {}, { ttl }),
      (ttl) => users.increment(1, 'score', 1, { ttl }),
      (ttl) => users.updateMany({ where: { id: 1 } }, { note: 'n' }, { ttl }),
      (ttl) => users.findById(1, { touch: ttl }),
      (ttl) => store.transaction((tx) => tx.repository(User).expire(1, ttl)),
    ];
    for (const [i, write] of writes.entries()) {
      await write(1000 * (i + 1));
      expect(await left(users, 1)).toBe(1000 * (i + 1));
    }
    expect([await users.persist(1), await users.ttl(1)]).toEqual([true, null]);
    expect([await users.persist(2), await users.expire(2, 9)]).toEqual([false, false]);
    expect(await users.findById(2, { touch: 9 })).toBeNull();
    await refused(users.ttl(2), 'NotFoundError');
    for (const ttl of [0, -1, NaN, Infinity, '5', undefined, null] as any[]) {
      await refused(users.expire(1, ttl), 'ValidationError');
    }
    await expectClean(store, 1);
  });

  test('two of five records expire while no store is open', async () => {
    const box = await shop(options, { topology });
    await box.other.close();
    const row = (id) => ({ id, email: `u${id}`, score: id, tags: ['t'] });
    await box.users.insertMany([1, 3, 4].map(row));
    await box.users.insertMany([0, 2].map(row), SOON);
    await box.store.close();
    await gone(box, 0, 2);
    const store = await box.open([box.User]);
    const users = store.repository(box.User);
    expect(ids(await users.find({ orderBy: { score: 'asc' }, limit: 2 }))).toEqual([1, 3]);
    expect(ids(await users.find({ orderBy: { score: 'asc' }, offset: 1 }))).toEqual([3, 4]);
    expect(await collect(users.iterate({ where: { tags: { has: 't' } } }))).toHaveLength(3);
    expect(await users.findOne({ where: { email: 'u0' } })).toBeNull();
    expect([await users.exists(0), await users.delete(0)]).toEqual([false, false]);
    await refused(users.update(2, { score: 1 }), 'NotFoundError');
    expect(await users.count({ where: { email: 'u2' } })).toBe(0);
    expect([await users.count(), await users.count({ where: { country: 'CN' } })]).toEqual([3, 3]);
    await expectClean(store, 3);
  });

  test('the id and unique values of an expired record are free at once', async () => {
    const box = await shop(options, { topology });
    const { users, others } = box;
    await users.insert({ id: 9 });
    const rows = range(4).map((id) => ({ id, email: `u${id}`, note: 'old' }));
    const [stale] = await users.insertMany(rows, SOON);
    await gone(box, 0, 1, 2, 3);
    await refused(users.save(Object.assign(stale, { bio: 'b' })), 'NotFoundError');
    await Promise.all([
      others.insert({ id: 0, email: 'u1' }),
      others.upsert({ id: 1, email: 'u0' }),
      others.update(9, { email: 'u2' }),
      others.findOrInsert({ where: { email: 'u3' } }, { id: 3 }),
    ]);
    expect(await users.count({ where: { note: 'old' } })).toBe(0);
    expect(ids(await users.find({ orderBy: { email: 'asc' } }))).toEqual([1, 0, 9, 3]);
    expect(await users.ttl(0)).toBeNull();
    await expectClean(box.store, 4);
  });

  test('sweeps remove all that short-lived records leave, with no call from the user', async () => {
    const box = await shop(options, { topology, policy: { pageSize: 16 } });
    const { users, client } = box;
    await users.insertMany(
      range(300).map((id) => ({ id, email: `u${id}` })),
      { ttl: 600 },
    );
    await Promise.all(range(300).map((id) => users.update(id, { email: `v${id}` }, SOON)));
    const leftovers = async () => {
      const keys = await box.keys();
      const indexes = keys.filter((key) => key.includes(':idx:'));
      const sizes = await Promise.all(indexes.map((key) => client.zcard(key)));
      return keys.length + sizes.reduce((sum, size) => sum + size, 0);
    };
    await until(
      'the sweeps are done',
      async () => (await leftovers()) < 50 * (options.partitions ?? 1),
    );
    await expectClean(box.store, 0);
  });

  test('a record whose deadline was moved or removed outlives the old one', async () => {
    const box = await shop(options, { topology });
    const { users, store, User } = box;
    await users.insertMany(
      range(4).map((id) => ({ id, email: `u${id}` })),
      { ttl: 1 },
    );
    await Promise.all([
      users.persist(0),
      users.findById(1, { touch: 600 }),
      store.transaction(async (tx) => {
        await tx.repository(User).delete(2);
        await tx.repository(User).insert({ id: 2, email: 'u2' });
      }),
    ]);
    await gone(box, 3);
    expect(await users.count()).toBe(3);
    await expectClean(store, 3);
  });

  test.each([-1, 1])(
    'deadlines follow the server when the local clock is %i day off',
    async (days) => {
      const now = Date.now.bind(Date);
      const clock = jest.spyOn(Date, 'now').mockImplementation(() => now() + days * 86_400_000);
      try {
        const { users } = await shop(options, { topology });
        await users.insert({ id: 1 }, { ttl: 600 });
        expect([await left(users, 1), await users.count()]).toEqual([600, 1]);
      } finally {
        clock.mockRestore();
      }
    },
  );

  test('only the record carries a Redis deadline', async () => {
    const { users, keys, client } = await shop({ ...options, ttl: 600 }, { topology });
    await users.insert({ id: 1, email: 'a' });
    const all = await keys();
    const lifetimes = await Promise.all(all.map((key) => client.ttl(key)));
    expect(all.filter((_, i) => lifetimes[i] > 0)).toEqual([users.keyOf(1)]);
  });
});

test('records in buckets take no deadline', async () => {
  await refused((await sandbox()).open([defineUser({ buckets: 2, ttl: 5 })]), 'SchemaError');
  const { users } = await shop({ buckets: 2 });
  await refused(users.insert({ id: 1 }, { ttl: 5 }), 'SchemaError');
  await users.insert({ id: 1 });
  await refused(users.expire(1, 5), 'SchemaError');
  expect([await users.ttl(1), await users.persist(1)]).toEqual([null, true]);
});
