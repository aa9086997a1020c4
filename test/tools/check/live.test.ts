import { Redis } from 'ioredis';
import { Store } from 'keywright';
import { startTraffic } from '../migrate/traffic';
import { rows, user } from '../migrate/versions';
import { startRedis, until } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';

describe.each([
  ['standalone', {}],
  ['cluster', { storage: 'protobuf', partitions: 3 }],
  ['standalone', { buckets: 3, partitions: 2 }],
])('on %s with %j', (topology, options: any) => {
  async function scene() {
    const box = await sandbox(topology);
    const User = user(options);
    const [checker, ...writers] = await Promise.all(
      [1, 2, 3].map(() => box.open([User], { policy: { pageSize: 4 } })),
    );
    return { box, checker, repositories: writers.map((store) => store.repository(User) as any) };
  }

  test.each([3, 60])('writers on %d ids raise no false alarm', async (ids) => {
    const { checker, repositories } = await scene();
    const traffic = startTraffic(repositories, { ids, ttl: !options.buckets });
    try {
      for (let round = 0; round < Number(process.env.CHECK_ROUNDS ?? 8); round++) {
        expect((await checker.check({ repair: round % 4 === 3 })).problems).toEqual([]);
      }
    } finally {
      await traffic.stop();
    }
    expect((await checker.check()).problems).toEqual([]);
  });

  test('lost pages and claims are mended under writers, with no partial answer', async () => {
    const { box, checker, repositories } = await scene();
    const [users] = repositories;
    await users.insertMany(rows(60, 1000).map((row) => ({ ...row, tags: ['still'] })));
    await checker.sessions.tables[0].flush();
    await Promise.all(repositories.map((one) => one.count()));
    for (const key of await box.keys()) {
      if (/idx:(tags|id):0|:email:/.test(key) && !key.includes('idx:email'))
        await box.client.del(key);
    }
    const traffic = startTraffic(repositories, {
      ids: 40,
      ttl: !options.buckets,
      tolerated: /page of an index is missing/,
    });
    const answers = new Set();
    let running = true;
    const reading = (async () => {
      while (running) {
        const counts = [
          users.count({ where: { tags: { has: 'still' } } }),
          users.count({ where: { id: { gte: 1000 } } }),
        ];
        for (const outcome of await Promise.allSettled(counts)) {
          if (outcome.status === 'fulfilled') answers.add(outcome.value);
        }
      }
    })();
    const { problems } = await checker.check({ repair: true }).finally(traffic.stop);
    await until('a query is answered', () => answers.size > 0).finally(() => (running = false));
    await reading;
    expect([...answers]).toEqual([60]);
    expect(problems.filter(({ mended }) => !mended)).toEqual([]);
    expect((await checker.check()).problems).toEqual([]);
  });
});

test('with a keyPrefix it finds damage and writes nothing, and repairs and converts', async () => {
  const server = await startRedis();
  afterTest(() => server.stop());
  const [redis, plain] = [new Redis(server.url, { keyPrefix: 'app*:' }), new Redis(server.url)];
  afterTest(() => [redis, plain].forEach((client) => client.disconnect()));
  const User = user();
  const store = await Store.open({ redis, entities: [User] });
  afterTest(() => store.close());
  const users = store.repository(User) as any;
  await users.insertMany(rows(10));
  await redis.del(users.keyOf(3));
  const writes = async () =>
    /rdb_changes_since_last_save:(\d+)/.exec(await plain.info('persistence'))![1];
  const before = await writes();
  expect((await store.check()).problems).toContainEqual({
    kind: 'missing-record',
    entity: 'user',
    index: 'id',
    id: 3,
    key: users.keyOf(3),
  });
  expect(await writes()).toBe(before);
  await store.check({ repair: true });

  const next = await Store.open({ redis, entities: [user({ partitions: 2 })], migrating: true });
  afterTest(() => next.close());
  await next.migrate();
  expect(await next.check()).toEqual({ records: 9, problems: [] });
});

test('a conversion that fills Redis is given up, and writers go on', async () => {
  const server = await startRedis();
  afterTest(() => server.stop());
  const redis = new Redis(server.url);
  afterTest(() => redis.disconnect());
  const User = user();
  const old = await Store.open({ redis, entities: [User] });
  afterTest(() => old.close());
  const users = old.repository(User) as any;
  await users.insertMany(rows(2000).map((row) => ({ ...row, country: 'x'.repeat(2000) })));
  const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))![1]);
  await redis.config('SET', 'maxmemory', used + 2_000_000);
  const next = await Store.open({ redis, entities: [user({ partitions: 2 })], migrating: true });
  afterTest(() => next.close());
  await expect(next.migrate()).rejects.toThrow('out of memory');
  await users.increment(1, 'score');
  expect(await old.check()).toEqual({ records: 2000, problems: [] });
});
