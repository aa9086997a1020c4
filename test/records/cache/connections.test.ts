import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, Redis } from 'ioredis';
import { ConnectionError } from 'keywright';
import { startChild } from '../../support/child';
import { connect, startCluster, startSentinel, topologies, until } from '../../support/servers';
import { beginSlotMove, locateSlot } from '../../support/slots';
import { afterTest, sandbox } from '../../support/store';
import {
  defineUser,
  isHit,
  openStore,
  ownServer,
  proxied,
  staleWindow,
  untilCached,
  user,
} from './setup';

const nameOf = async (users) => (await users.findById(1))?.name;

/** Checks that a store caches user 1, and then that it follows a write of another. */
async function expectFollows(users, other, name: string) {
  await untilCached(() => users.findById(1));
  await other.update(1, { name });
  await staleWindow();
  expect(await nameOf(users)).toBe(name);
  await untilCached(() => users.findById(1));
  expect(await nameOf(users)).toBe(name);
}

/** Two stores on a server of the test's own. The first has user 1 cached. */
async function twoStores(redis, entity = {}) {
  const [User, Plain] = [defineUser(entity), defineUser(entity, null)];
  const users = (await openStore(redis, [User])).repository(User);
  const other = (await openStore(redis, [Plain])).repository(Plain);
  await other.insert(user(1));
  await untilCached(() => users.findById(1));
  return { users, other };
}

/** Keeps invalidations from the store, as a connection that has died silently does. */
async function silence({ users, proxy }) {
  await untilCached(() => users.findById(1));
  const hold = proxy.hold('reply', /\r\nping\r\n/i);
  await users.findById(1);
  await hold.held;
  return hold;
}

test.each([
  ['id', { id: 1 }],
  ['unique value', { email: '1@x' }],
])('a read by %s that an invalidation overtakes is not kept', async (_, where) => {
  const { users, other, proxy } = await proxied();
  await other.insert(user(2));
  await users.findOne({ where: { email: '2@x' } });
  const hold = proxy.hold('reply', /HMGET/i);
  const reading = users.findOne({ where });
  await hold.held;
  await until('the record is read', async () => (await other.findById(1)) && sleep(30, true));
  await other.update(1, { name: 'new' });
  await staleWindow();
  hold.release();
  await reading;
  await untilCached(() => users.findOne({ where }));
  expect(await nameOf(users)).toBe('new');
});

test('a silent tracking connection ends hits within 100 ms, and is replaced', async () => {
  const setup = await proxied({}, { timeout: 1000 });
  const { users, other } = setup;
  await silence(setup);
  await other.update(1, { name: 'new' });
  await staleWindow();
  expect(await nameOf(users)).toBe('new');
  const { entries } = (users as any).session.runtime.cache;
  const { lease } = entries.get('1');
  await until('the connection is given up', async () => (await nameOf(users)) && lease.ended);
  await expectFollows(users, other, 'newer');
});

test('with no invalidations, own writes show at once and a wrong guess proves nothing', async () => {
  const setup = await proxied();
  const { users, other, store, User } = setup;
  await silence(setup);
  const outdate = async (name) => {
    await users.findById(1, { fresh: true });
    await other.update(1, { name });
  };
  await users.update(1, { name: 'own' });
  expect(await nameOf(users)).toBe('own');
  await outdate('a');
  expect((await users.update(1, (one) => void (one.name += '!'))).name).toBe('a!');
  await outdate('b');
  await users.update(1, { name: 'a!' });
  expect(await nameOf(other)).toBe('a!');
  await outdate('c');
  expect(await store.transaction((tx) => nameOf(tx.repository(User)))).toBe('c');
  await other.delete(1);
  const { created } = await users.findOrInsert({ where: { email: '1@x' } }, user(1));
  expect(created).toBe(true);
});

test('a loop of hits that never yields still sees a write', async () => {
  const { users, other } = await proxied();
  await untilCached(() => users.findById(1));
  const writing = other.update(1, { name: 'new' });
  while ((await nameOf(users)) !== 'new');
  expect((await writing).name).toBe('new');
});

test('a write made while the connections are cut is seen', async () => {
  const { users, other, proxy } = await proxied();
  await untilCached(() => users.findById(1));
  proxy.refuse();
  proxy.cutAll();
  await other.update(1, { name: 'new' });
  await staleWindow();
  await proxy.accept();
  expect(await nameOf(users)).toBe('new');
  await expectFollows(users, other, 'newer');
});

test('FLUSHALL empties the cache, and a killed tracking connection is replaced', async () => {
  const server = await ownServer();
  const { users, other } = await twoStores(server.url);
  expect(await server.call('CLIENT', 'KILL', 'TYPE', 'pubsub')).toBe('1');
  await expectFollows(users, other, 'new');
  await server.call('FLUSHALL');
  await staleWindow();
  await users.findById(2);
  expect(await users.findById(1)).toBeNull();
});

test('nothing is served past its deadline, though Redis reports no expiry', async () => {
  const server = await ownServer({ args: ['--enable-debug-command', 'yes'] }).catch(() =>
    ownServer(),
  );
  await server.call('DEBUG', 'SET-ACTIVE-EXPIRE', 0);
  const { users, other } = await twoStores(server.url);
  await other.insertMany([user(2), user(3), user(4)]);
  for (const id of [1, 2]) await other.expire(id, 0.8);
  for (const id of [3, 4]) await server.call('PEXPIRE', users.keyOf(id), 800);
  const end = performance.now() + 801;
  const reads = [{ id: 1 }, { email: '2@x' }, { id: 3 }, { email: '4@x' }].map(
    (where) => () => users.findOne({ where }),
  );
  for (const read of reads) await untilCached(read);
  // Reads keep the lease alive, so that only the deadline can end the hits.
  while (performance.now() < end - 30) await Promise.all([users.findById(9), sleep(5)]);
  while (performance.now() < end);
  expect(await Promise.all(reads.map((read) => read()))).toEqual([null, null, null, null]);
});

describe.each(topologies)('%s', (topology) => {
  test.each([
    { keyPrefix: 'pré:' },
    { protocol: 2 },
    { protocol: 3, replyMapping: 'resp3' },
    { enableAutoPipelining: true, enableOfflineQueue: false },
  ])("a user's client with %j", async (options) => {
    const { prefix, open } = await sandbox(topology);
    const { protocol, replyMapping, keyPrefix, ...rest } = options as any;
    const wire = { ...(protocol && { protocol }), ...(replyMapping && { replyMapping }) };
    const redis = connect(topology, {
      ...rest,
      ...(keyPrefix && { keyPrefix: `${prefix}:${keyPrefix}` }),
      ...(topology === 'cluster' ? { redisOptions: wire } : wire),
    });
    afterTest(() => redis.disconnect());
    const User = defineUser();
    const [users, other] = [await open([User], { redis }), await open([User], { redis })].map(
      (store) => store.repository(User),
    );
    await other.insert(user(1));
    await expectFollows(users, other, 'new');
    await sleep(150);
    await until('the lease is renewed', () => {
      const { lease } = (users as any).session.runtime.cache.entries.get('1');
      return lease.holds(performance.now());
    });
  });

  test('under fake timers', async () => {
    const server = topology === 'cluster' ? await startCluster() : await ownServer();
    afterTest(() => server.stop());
    jest.useFakeTimers();
    afterTest(() => jest.useRealTimers());
    const { users, other } = await twoStores('url' in server ? server.url : server.nodes[0].url);
    await expectFollows(users, other, 'new');
  });
});

test.each([
  ['-client|tracking', ['allchannels', '-client']],
  ['the channel', ['resetchannels']],
])('an ACL without %s is refused, and the fix in the error works', async (_, rules) => {
  const server = await ownServer();
  await server.call('ACL', 'SETUSER', 'app', 'on', '>secret', '~*', '+@all', ...rules);
  const redis = { host: server.host, port: server.port, username: 'app', password: 'secret' };
  const error = await openStore(redis, [defineUser()]).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConnectionError);
  const fix = /give the user (.*), or remove/.exec(error.message)[1].split(' ');
  await server.call('ACL', 'SETUSER', 'app', 'resetchannels', ...fix);
  const { users, other } = await twoStores(redis);
  await expectFollows(users, other, 'new');
});

test('a server without CLIENT is refused, and so is a client that reads replicas', async () => {
  const server = await ownServer({ args: ['--rename-command', 'CLIENT', 'other'] });
  await expect(openStore(server.url, [defineUser()])).rejects.toThrow(/needs CLIENT TRACKING/);
  const redis = connect('cluster', { scaleReads: 'all' });
  afterTest(() => redis.disconnect());
  const { open } = await sandbox('cluster');
  await expect(open([defineUser()], { redis })).rejects.toThrow(/scaleReads: 'master'/);
});

test.each(['store', 'client'])('the process ends once its %s is closed', async (what) => {
  const server = await ownServer();
  const child = startChild(path.join(__dirname, 'exits.ts'), { args: [server.url, what] });
  afterTest(() => child.kill());
  expect(await child.exited).toMatchObject({ code: 0, stdout: 'old\n' });
});

test('close() leaves no connection', async () => {
  const server = await ownServer();
  const store = await openStore(server.url, [defineUser()]);
  expect(await server.call('CLIENT', 'LIST', 'TYPE', 'pubsub')).toContain('sub=1');
  await store.close();
  await until('it is gone', async () => !(await server.call('CLIENT', 'LIST', 'TYPE', 'pubsub')));
});

test('a Sentinel failover', async () => {
  const group = await startSentinel();
  afterTest(() => group.stop());
  const { users, other } = await twoStores({ name: group.name, sentinels: group.sentinels });
  await until(
    'the replica has it',
    async () => (await group.replica.call('EXISTS', users.keyOf(1))) === '1',
  );
  await group.master.kill();
  await until('a write succeeds', () => other.update(1, { name: 'new' }).catch(() => false));
  await staleWindow();
  expect(await nameOf(users)).toBe('new');
  await expectFollows(users, other, 'newer');
});

test('a slot that moves', async () => {
  const cluster = await startCluster();
  afterTest(() => cluster.stop());
  const { users, other } = await twoStores(cluster.nodes[0].url);
  const raw = new Cluster(cluster.nodes.map(({ host, port }) => ({ host, port })));
  afterTest(() => raw.disconnect());
  const move = await beginSlotMove(cluster, users.keyOf(1));
  await move.moveKeys();
  // The record is read from the target, while the source still owns the slot and answers PING.
  await staleWindow();
  await nameOf(users).catch(() => undefined);
  await raw.hset(users.keyOf(1), 'name', 'moving');
  await move.finish();
  await staleWindow();
  expect(await nameOf(users)).toBe('moving');
  await expectFollows(users, other, 'moved');
});

test('a Cluster failover, planned and then by a crash', async () => {
  const cluster = await startCluster({ replicas: 1 });
  afterTest(() => cluster.stop());
  const { users, other } = await twoStores(cluster.nodes[0].url);
  const { owner } = await locateSlot(cluster.nodes[0], users.keyOf(1));
  const at = cluster.masters.findIndex(({ port }) => port === owner.port);
  const [first, second] = [cluster.masters[at], cluster.replicas[at]];
  const says = (node, text) => async () => (await node.call('INFO', 'replication')).includes(text);
  await until('the replica is in sync', says(second, 'master_link_status:up'));
  await second.call('CLUSTER', 'FAILOVER');
  await until('the roles have changed', says(first, 'master_link_status:up'));
  await expectFollows(users, other, 'planned');

  const promoted = new Redis(second.url);
  await promoted.set(`${users.keyOf(1)}:probe`, '');
  await promoted.wait(1, 5000);
  promoted.disconnect();
  await second.kill();
  await until('a write succeeds', () => other.update(1, { name: 'crash' }).catch(() => false));
  await staleWindow();
  expect(await isHit(() => users.findById(1))).toBe(false);
  expect(await nameOf(users)).toBe('crash');
  await expectFollows(users, other, 'after');
});
