/** What does and does not cause a repair on a server that is no Cluster. */
import { Store } from 'keywright';
import { startProxy } from '../../support/proxy';
import { startRedis, until } from '../../support/servers';
import { afterTest } from '../../support/store';
import {
  callsOf,
  emailOf,
  expectTaken,
  expectWhole,
  freeId,
  partitionOf,
  PARTITIONS,
  range,
  recordResets,
  User,
  usersOf,
} from './users';

async function ownServer() {
  const server = await startRedis({ args: ['--repl-diskless-sync-delay', 0] });
  afterTest(() => server.stop());
  return server;
}

async function open(redis) {
  const store = await Store.open({ redis, prefix: 'p', entities: [User] });
  afterTest(() => store.close());
  return store;
}

async function follow(replica, primary) {
  await replica.call('REPLICAOF', primary.host, primary.port);
  await until('it is in sync', async () =>
    (await replica.call('INFO', 'replication')).includes('master_link_status:up'),
  );
}

test('a first replica costs no repair, but a failover to it and back does', async () => {
  const [server, other] = await Promise.all([ownServer(), ownServer()]);
  const store = await open(server.url);
  await store.repository(User).insertMany(usersOf(range(0, 20)));
  const resets = recordResets();
  await server.call('CONFIG', 'RESETSTAT');
  await follow(other, server);
  await expectTaken(store, range(0, 20));
  await open(server.url);
  expect([await callsOf(server, 'scan'), resets]).toEqual([0, []]);

  await server.call('WAIT', 1, 1000);
  await other.call('REPLICAOF', 'NO', 'ONE');
  await store.repository(User).insertMany(usersOf(range(20, 40)));
  await follow(server, other);
  await server.call('REPLICAOF', 'NO', 'ONE');
  await expectWhole(await open(server.url), range(0, 20));
  expect(resets).toEqual(['user']);
});

test('a record that commits after a restart has lost its reservation gets its claim', async () => {
  const server = await ownServer();
  const proxy = await startProxy(server.url);
  afterTest(() => proxy.stop());
  const writer = await open(proxy.url);
  await writer.repository(User).insertMany(usersOf(range(100, 150)));
  await server.call('SAVE');
  const email = emailOf(1);
  const id = freeId((partitionOf(email) + 1) % PARTITIONS);
  const { held, release } = proxy.hold('request', (request) => request.includes(`id:${id}`));
  const writing = writer.repository(User).insert({ id, email });
  await held;
  await server.restart();
  release();
  await writing;
  expect(
    await server.call('EVAL', "return #redis.call('KEYS', ARGV[1])", 0, `*:email:${email}`),
  ).toBe('0');
  const reader = await open(server.url);
  expect(await reader.repository(User).findOne({ where: { email } })).toMatchObject({ id });
  await expectWhole(reader, range(100, 150));
});
