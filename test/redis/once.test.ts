import { Redis } from 'ioredis';
import { ConnectionError, UniqueViolationError, UnknownOutcomeError } from 'keywright';
import { startProxy } from '../support/proxy';
import { startCluster, until } from '../support/servers';
import { beginSlotMove } from '../support/slots';
import { afterTest } from '../support/store';
import { openUsers, ownServer } from './entities';

const CLIENTS = {
  'its own connection': undefined,
  'a client that resends': {},
  'a client that does not resend': { autoResendUnfulfilledCommands: false },
  'a client with no offline queue': { enableOfflineQueue: false, enableAutoPipelining: true },
};

async function behindProxy(options?, policy = {}) {
  const server = await ownServer();
  const proxy = await startProxy(server);
  afterTest(() => proxy.stop());
  const client = options && new Redis(proxy.url, { retryStrategy: () => 10, ...options });
  client?.on('error', () => {});
  afterTest(() => client?.disconnect());
  const direct = (await openUsers(server.url)).users;
  await direct.insert({ id: 1, email: 'a' });
  return { server, proxy, direct, ...(await openUsers(client ?? proxy.url, policy)) };
}

describe.each(Object.entries(CLIENTS))('on %s', (_, options) => {
  test.each(['before-request', 'before-reply', 'mid-reply'] as const)(
    'a write that is cut %s applies once, with its true result',
    async (point) => {
      const { proxy, store, users } = await behindProxy(options);
      const cutting = async (write) => (await Promise.all([proxy.cut(point, 'multi'), write()]))[1];
      expect(await cutting(() => users.increment(1, 'score', 5))).toBe(5);
      expect(await cutting(() => users.insert({ id: 2, email: 'b' }))).toMatchObject({ id: 2 });
      await expect(cutting(() => users.insert({ id: 3, email: 'b' }))).rejects.toThrow(
        UniqueViolationError,
      );
      expect(await cutting(() => users.delete(2))).toBe(true);
      expect(await users.find()).toMatchObject([{ id: 1, score: 5 }]);
      expect((await store.check()).problems).toEqual([]);
    },
  );
});

test('a copy of a refused write that arrives late does not apply', async () => {
  const { server, proxy, direct, users } = await behindProxy();
  await users.update(1, { score: 1 });
  const stray = proxy.hold('request', 'id:2');
  const inserting = users.insert({ id: 2, email: 'a' });
  await stray.held;
  await server.call('CLIENT', 'KILL', 'TYPE', 'normal').catch(() => {});
  await expect(inserting).rejects.toThrow(UniqueViolationError);
  await direct.delete(1);
  stray.release();
  await direct.insert({ id: 3 });
  expect(await direct.find()).toMatchObject([{ id: 3 }]);
});

test('a write that arrives after its deadline is reported as unknown, and never applies', async () => {
  const { server, proxy, direct, users } = await behindProxy(undefined, { timeout: 1500 });
  await users.update(1, { score: 1 });
  const late = proxy.hold('request', 'multi');
  const error = await users.increment(1, 'score').catch((failure) => failure);
  expect(error).toBeInstanceOf(UnknownOutcomeError);
  expect(error.ids).toEqual([1]);
  await server.call('CONFIG', 'RESETSTAT');
  late.release();
  await until('Redis has the late write', async () =>
    (await server.call('INFO', 'commandstats')).includes('cmdstat_exec'),
  );
  expect(await direct.findById(1)).toMatchObject({ score: 1 });
});

test('writes that could not be sent are ConnectionErrors, however many wait', async () => {
  const { proxy, direct, users } = await behindProxy(undefined, { timeout: 1500 });
  await users.update(1, { score: 1 });
  proxy.refuse();
  proxy.cutAll();
  await expect(users.findById(1)).rejects.toThrow(ConnectionError);
  const inserts = Array.from({ length: 2000 }, (_, i) => users.insert({ id: i + 2 }));
  const outcomes: any[] = await Promise.allSettled(inserts);
  expect(new Set(outcomes.map(({ reason }) => reason.name))).toEqual(new Set(['ConnectionError']));
  await proxy.accept();
  await until('it has reconnected', () => users.exists(1).catch(() => false));
  expect(await direct.count()).toBe(1);
});

test('a write waits out READONLY', async () => {
  const [server, master] = [await ownServer(), await ownServer()];
  const { users } = await openUsers(server.url);
  await users.insert({ id: 1 });
  await master.kill();
  await server.call('REPLICAOF', master.host, master.port);
  const writing = users.increment(1, 'score');
  await until('a write is refused', async () =>
    /READONLY|errorstat_ERR/.test(await server.call('INFO', 'errorstats')),
  );
  await server.call('REPLICAOF', 'NO', 'ONE');
  expect(await writing).toBe(1);
});

test('reads and writes wait out LOADING', async () => {
  // A loading server answers once for each 2 MB.
  const args = ['--key-load-delay', 1000, '--rdbcompression', 'no'];
  const note = 'x'.repeat(20_000);
  const server = await ownServer({ args });
  const client = new Redis(server.url, { enableReadyCheck: false, retryStrategy: () => 10 });
  client.on('error', () => {});
  afterTest(() => client.disconnect());
  const { users } = await openUsers(client);
  await users.insertMany(Array.from({ length: 1000 }, (_, id) => ({ id, note })));
  await server.call('SAVE');
  await server.kill();
  const waiting = Promise.all([users.insert({ id: -1 }), users.increment(1, 'score')]);
  await server.restart();
  expect((await waiting)[1]).toBe(1);
  expect(await users.count()).toBe(1001);
  expect(await server.call('INFO', 'errorstats')).toContain('errorstat_LOADING');
});

test('a write waits for a slot to finish moving, for longer than ioredis would', async () => {
  const cluster = await startCluster();
  afterTest(() => cluster.stop());
  const { store, users } = await openUsers(cluster.nodes[0].url);
  await users.insert({ id: 1, email: 'a' });
  const move = await beginSlotMove(cluster, '{user}');
  await move.moveKeys(2);
  const writes = Promise.all([users.insert({ id: 2, email: 'b' }), users.increment(1, 'score')]);
  await new Promise((resolve) => setTimeout(resolve, 2200));
  await move.finish();
  expect((await writes)[1]).toBe(1);
  expect(await store.check()).toMatchObject({ records: 2, problems: [] });
});

test('with policy.replicas a write is acknowledged only once a replica has it', async () => {
  const master = await ownServer({ args: ['--repl-diskless-sync-delay', 0] });
  const replica = await ownServer({ args: ['--replicaof', master.host, master.port] });
  await until('the replica is online', async () =>
    (await master.call('INFO', 'replication')).includes('state=online'),
  );
  const { users } = await openUsers(master.url, { replicas: 1 });
  await users.insert({ id: 1 });
  expect(await replica.call('HGET', users.keyOf(1), 'score')).toBe('0');

  const impatient = (await openUsers(master.url, { replicas: 1, timeout: 1500 })).users;
  await replica.kill();
  const error = await impatient.increment(1, 'score').catch((failure) => failure);
  expect(error).toBeInstanceOf(UnknownOutcomeError);
  expect(error.message).toMatch(/replicas/);
  expect(await master.call('HGET', users.keyOf(1), 'score')).toBe('1');
});

test('close removes the receipts of a store', async () => {
  const server = await ownServer();
  const client = new Redis(server.url);
  afterTest(() => client.disconnect());
  const { store, users } = await openUsers(server.url);
  await users.insert({ id: 1 });
  expect(await client.keys('*receipts*')).not.toEqual([]);
  await store.close();
  expect(await client.keys('*receipts*')).toEqual([]);
});
