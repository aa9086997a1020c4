/** Repairs that are interrupted, that race with a write, or that cannot see INFO. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { startProxy } from '../../support/proxy';
import { standaloneUrl, startCluster, startRedis, until } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import {
  emailOf,
  expectWhole,
  freeId,
  onCluster,
  partitionOf,
  PARTITIONS,
  range,
  recordResets,
  restart,
  User,
  usersOf,
} from './users';

/** Stores some users, and removes their claims and the markers. */
async function withoutClaims() {
  const box = await sandbox();
  const store = await box.open([User]);
  await store.repository(User).insertMany(usersOf(range(0, 50)));
  await box.client.del((await box.keys()).filter((key) => /}:(email:|meta:primary)/.test(key)));
  return { box, store };
}

test('data with no markers is repaired once', async () => {
  const { box } = await withoutClaims();
  const resets = recordResets();
  const stores = await Promise.all([1, 2, 3].map(() => box.open([User])));
  await expectWhole(stores[0], range(0, 50));
  expect(resets).toEqual(['user']);
});

test('another store finishes the repair of one that stalls', async () => {
  const { box, store } = await withoutClaims();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const { held, release } = proxy.hold('request', (request) => /multi.*meta:fence/is.test(request));
  const opening = Store.open({ redis: proxy.url, prefix: box.prefix, entities: [User] });
  await held;
  const impatient = await box.open([User], { migrating: true, policy: { timeout: 300 } });
  await expect(impatient.repository(User).insert({ id: 99, email: emailOf(1) })).rejects.toThrow(
    /still being repaired/,
  );
  await impatient.close();
  await expectWhole(store, range(0, 50));
  release();
  const stalled = await opening;
  afterTest(() => stalled.close());
  await expectWhole(stalled, range(0, 50));
});

test('writes outwait their timeout while a repair makes progress', async () => {
  const { box } = await withoutClaims();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const options = {
    prefix: box.prefix,
    entities: [User],
    migrating: true,
    policy: { timeout: 900 },
  };
  const repairer = await Store.open({ ...options, redis: proxy.url });
  afterTest(() => repairer.close());
  const [waiter, leaver] = await Promise.all([1, 2].map(() => box.open([User], options)));
  const take = (store, id) =>
    store
      .repository(User)
      .insert({ id, email: emailOf(1) })
      .catch(String);
  // Each of the repair's many steps ends in time, and together they take far longer than the timeout.
  proxy.delay(60);
  const takes = [take(repairer, 97)];
  await until('it repairs', () =>
    box.client.exists(`${box.prefix}:{user.0}:meta:primary`).then(Boolean),
  );
  takes.push(take(waiter, 98), take(leaver, 99));
  await leaver.close();
  await sleep(300);
  proxy.delay(0);
  expect(await Promise.all(takes)).toEqual([
    expect.stringMatching(/^UniqueViolationError/),
    expect.stringMatching(/^UniqueViolationError/),
    expect.stringMatching(/still being repaired/),
  ]);
});

test('a write whose reservation a restart lost reserves again', async () => {
  const server = await startRedis();
  afterTest(() => server.stop());
  const proxy = await startProxy(server.url);
  afterTest(() => proxy.stop());
  const [slow, quick] = await Promise.all(
    [proxy.url, server.url].map((redis) => Store.open({ redis, prefix: 'p', entities: [User] })),
  );
  afterTest(() => Promise.all([slow.close(), quick.close()]));
  await server.call('SAVE');
  const email = emailOf(1);
  const [first, second] = [1, 2].map((n) => freeId((partitionOf(email) + n) % PARTITIONS));
  const { held, release } = proxy.hold('request', (request) => request.includes(`id:${first}`));
  const writing = slow.repository(User).insert({ id: first, email });
  await held;
  await server.restart();
  const outcomes = Promise.allSettled([
    writing,
    quick.repository(User).insert({ id: second, email }),
  ]);
  release();
  expect((await outcomes).map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect((await quick.check()).problems).toEqual([]);
});

test('without INFO, open stores and later ones still repair', async () => {
  const cluster = await startCluster();
  afterTest(() => cluster.stop());
  const { shard, onShard, open } = await onCluster(cluster);
  const denyInfo = (node) =>
    node.call('ACL', 'SETUSER', 'app', 'on', '>pw', '~*', '+@all', '-info');
  await Promise.all(cluster.nodes.map(denyInfo));
  const openBlind = () => {
    const redisOptions = { username: 'app', password: 'pw', enableReadyCheck: false };
    const redis = new Cluster([{ host: shard.host, port: shard.port }], { redisOptions });
    afterTest(() => redis.disconnect());
    return open({ redis, policy: { eviction: 'never' } });
  };
  const store = await openBlind();
  const resets = recordResets();
  const loseWrites = async (ids) => {
    await shard.call('SAVE');
    await store.repository(User).insertMany(usersOf(ids));
    await restart(shard);
    await denyInfo(shard);
    return ids.filter((id) => !onShard(id));
  };
  await expectWhole(store, await loseWrites(range(0, 100)));
  const survivors = await loseWrites(range(100, 200));
  await store.close();
  await expectWhole(await openBlind(), survivors);
  expect(resets).toEqual(['user', 'user']);
});

test('an entity with one partition, or with no unique index, keeps no marker', async () => {
  @Entity('single')
  class Single {
    @PrimaryKey id: number;
    @Index({ unique: true }) email: string;
  }
  @Entity('plain', { partitions: 4 })
  class Plain {
    @PrimaryKey id: number;
    @Field() email: string;
  }
  const box = await sandbox();
  const store = await box.open([Single, Plain]);
  for (const entity of [Single, Plain]) await store.repository(entity).insertMany(usersOf([1, 2]));
  expect((await box.keys()).filter((key) => key.endsWith('meta:primary'))).toEqual([]);
});
