import { Entity, Index, PrimaryKey, Store } from 'keywright';
import { until } from '../support/servers';
import { afterTest } from '../support/store';
import { User, openUsers, ownServer } from './entities';

const rows = (count, extra = {}) =>
  Array.from({ length: count }, (_, id) => ({ id, email: `e${id}`, ...extra }));

describe('a full Redis', () => {
  test('refuses additions whole, and still reads, deletes and sweeps', async () => {
    const server = await ownServer();
    const { store, users } = await openUsers(server.url);
    await users.insertMany(rows(20));
    await users.expire(19, 0.2);
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    const outcomes = await Promise.allSettled([
      users.delete(0),
      users.insert({ id: 50 }),
      users.delete(1),
    ]);
    expect(outcomes).toMatchObject([
      { value: true },
      { reason: { name: 'ConnectionError', message: expect.stringMatching(/out of memory/) } },
      { value: true },
    ]);
    await expect(users.update(2, { email: 'x' })).rejects.toThrow(/nothing was written/);
    await until('the record has expired', async () => (await users.count()) === 17);
    const late = (await openUsers(server.url)).users;
    expect(await late.deleteMany({ where: { id: { gte: 10 } } })).toBe(9);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(await store.check()).toMatchObject({ records: 8, problems: [] });
  });

  test('still deletes records whose unique values are in other partitions', async () => {
    @Entity('user', { partitions: 4 })
    class Spread {
      @PrimaryKey id: number;
      @Index({ unique: true }) email: string;
    }
    const server = await ownServer();
    const store = await Store.open({ redis: server.url, entities: [Spread] });
    afterTest(() => store.close());
    await store.repository(Spread).insertMany(rows(20));
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    expect(await store.repository(Spread).deleteAll()).toBe(20);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(await store.check()).toMatchObject({ records: 0, problems: [] });
  });
});

describe('eviction', () => {
  test('a server that evicts any key is refused, unless the policy accepts it', async () => {
    const args = ['--maxmemory', '100mb', '--maxmemory-policy', 'allkeys-lru'];
    const server = await ownServer({ args });
    await expect(openUsers(server.url)).rejects.toThrow(/allkeys-lru/);
    expect(await (await openUsers(server.url, { eviction: 'accept' })).users.count()).toBe(0);
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(await (await openUsers(server.url)).users.count()).toBe(0);
  });

  test('an evicted record counts as expired early', async () => {
    const server = await ownServer({ args: ['--maxmemory-policy', 'volatile-random'] });
    const { store, users } = await openUsers(server.url);
    await users.insertMany(rows(30, { note: 'x'.repeat(20_000) }), { ttl: 600 });
    await users.insert({ id: 100 });
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    await until('all are evicted', async () =>
      (await server.call('INFO', 'stats')).includes('evicted_keys:30'),
    );
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(await users.count()).toBe(1);
    expect(await users.count({ where: { score: 0 } })).toBe(1);
    expect(await users.find()).toMatchObject([{ id: 100 }]);
    await users.insert({ id: 0, email: 'e1' });
    expect((await store.check()).problems).toEqual([]);
  });
});

test('everything runs as a user who has only the prefix, and no admin or dangerous command', async () => {
  const server = await ownServer();
  const rules = ['on', '>pw', '~shop:*', '+@all', '-@admin', '-@dangerous', '+info'];
  await server.call('ACL', 'SETUSER', 'app', ...rules);
  const login = { host: server.host, port: server.port, username: 'app', password: 'pw' };
  const { store, users } = await openUsers({ ...login, enableReadyCheck: false }, { pageSize: 4 });
  await users.insertMany(rows(60));
  await users.update(1, { email: 'new' }, { ttl: 0.01 });
  await store.transaction((tx) => tx.repository(User).delete(2));
  await until('the record has expired', async () => (await users.count()) === 58);
  expect(await users.find({ orderBy: { email: 'desc' }, limit: 1 })).toMatchObject([{ id: 9 }]);
  await store.counter('reads').increment('home');
  await store.lock('job').using('one', () => store.migrate());
  expect(await store.check({ repair: true })).toMatchObject({ records: 58, problems: [] });
  expect(await users.deleteAll()).toBe(58);

  await expect(
    Store.open({ redis: { ...login, enableReadyCheck: false }, prefix: 'other', entities: [User] }),
  ).rejects.toThrow(/ACL/);
});
