import { setTimeout as sleep } from 'node:timers/promises';
import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { hashText } from '../../src/engine/keys/hash';
import { reservedText } from '../../src/records/claims/claim';
import { Sweeper } from '../../src/records/expiry/sweeper';
import { startProxy } from '../support/proxy';
import { until } from '../support/servers';
import { afterTest, sandbox } from '../support/store';
import { openUsers, ownServer, User } from './entities';

afterEach(() => jest.restoreAllMocks());

async function behindProxy(policy = {}) {
  const server = await ownServer();
  const proxy = await startProxy(server);
  afterTest(() => proxy.stop());
  return { proxy, ...(await openUsers(proxy.url, policy)) };
}

test('a new writer sweeps the receipts whose cut-off is long past, and no others', async () => {
  const { client, prefix, open } = await sandbox();
  const keys = Array.from({ length: 16 }, (_, i) => `${prefix}:{user}:meta:receipts:${i}`);
  const plant = `for _, key in ipairs(KEYS) do
    redis.call('HSET', key, ARGV[1], cmsgpack.pack(tonumber(ARGV[2]), 1, {}, {}))
  end`;
  const now = Number((await client.time())[0]) * 1000;
  await client.eval(plant, 16, ...keys, 'dead', now - 60_000);
  await client.eval(plant, 16, ...keys, 'live', now + 600_000);
  const store = await open([User]);
  await store.repository(User).insert({ id: 1 });
  const lanes = await Promise.all(keys.map((key) => client.hkeys(key)));
  const used = lanes.filter((names) => names.some((name) => name !== 'dead' && name !== 'live'));
  expect(used).not.toEqual([]);
  expect(used.flat()).not.toContain('dead');
  for (const names of lanes) expect(names).toContain('live');
});

test('a record is swept although its write took longer than the wait for the first sweep', async () => {
  const server = await ownServer();
  const { users } = await openUsers(server.url);
  await users.insert({ id: 1 }, { ttl: 600 });
  await users.persist(1);
  await until(
    'the deadline index is gone',
    async () => (await server.call('EXISTS', 'shop:{user}:idx:_ttl')) === '0',
  );
  await sleep(800);
  // The write waits for its next try, while reads pass.
  await server.call('CONFIG', 'SET', 'min-replicas-to-write', 1);
  const inserting = users.insert({ id: 2 }, { ttl: 0.01 });
  await sleep(900);
  await server.call('CONFIG', 'SET', 'min-replicas-to-write', 0);
  await inserting;
  await until(
    'the note is gone',
    async () => (await server.call('EXISTS', 'shop:{user}:meta:note:2')) === '0',
  );
  expect(await users.count()).toBe(1);
});

test('close stops the sweeps of an entity that was opened for a migration', async () => {
  @Entity('user', { storage: 'protobuf' })
  class Converted {
    @PrimaryKey({ tag: 1 }) id: number;
    @Index({ unique: true }) @Field({ tag: 2, optional: true }) email?: string;
    @Index() @Field({ tag: 3 }) score: number = 0;
    @Field({ tag: 4, optional: true }) note?: string;
  }
  const { open } = await sandbox();
  await (await open([User])).close();
  const store = await open([Converted], { migrating: true });
  const stop = jest.spyOn(Sweeper.prototype, 'stop');
  await store.close();
  expect(stop).toHaveBeenCalled();
});

test('writes in line for one record do not each wait out the timeout', async () => {
  const { proxy, users } = await behindProxy({ timeout: 1500 });
  await users.insert({ id: 1 });
  proxy.refuse();
  proxy.cutAll();
  await expect(users.findById(1)).rejects.toThrow(/Redis/);
  const writes = Array.from({ length: 500 }, () => users.upsert({ id: 1 }));
  const outcomes: any[] = await Promise.allSettled(writes);
  expect(new Set(outcomes.map(({ reason }) => reason.name))).toEqual(new Set(['ConnectionError']));
});

test('a full Redis deletes a record whose writer died before it confirmed a unique value', async () => {
  @Entity('user', { partitions: 2 })
  class Spread {
    @PrimaryKey id: number;
    @Index({ unique: true }) name: string;
  }
  const server = await ownServer();
  const store = await Store.open({ redis: server.url, entities: [Spread] });
  afterTest(() => store.close());
  const name = [...'abcdefgh'].find((one) => hashText(one) % 2 !== hashText('1') % 2);
  await store.repository(Spread).insert({ id: 1, name });
  await server.call(
    'SET',
    `{user.${hashText(name) % 2}}:name:${name}`,
    reservedText('1', 'stalled0'),
  );
  await server.call('CONFIG', 'SET', 'maxmemory', 1);
  expect(await store.repository(Spread).delete(1)).toBe(true);
});
