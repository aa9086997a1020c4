/** A partition gets another primary or connection, with or without a loss. */
import { startCluster, until } from '../../support/servers';
import { moveSlot } from '../../support/slots';
import { afterTest } from '../../support/store';
import {
  callsOf,
  emailOf,
  expectTaken,
  expectWhole,
  freeId,
  onCluster,
  partitionOf,
  range,
  recordResets,
  restart,
  User,
  usersOf,
} from './users';

async function started(options = {}) {
  const cluster = await startCluster(options);
  afterTest(() => cluster.stop());
  const box = await onCluster(cluster);
  const store = await box.open();
  await store.repository(User).insertMany(usersOf(range(0, 100)));
  return { ...box, cluster, store, users: store.repository(User), resets: recordResets() };
}

test('the first write after a failover to a replica that is behind takes no lost claim', async () => {
  const { cluster, store, open, users, shard, onShard, resets } = await started({ replicas: 1 });
  const reader = await open();
  const replica = cluster.replicas[cluster.masters.indexOf(shard)];
  await until('the replica has caught up', async () => {
    const offsets = [shard, replica].map(
      async (node) => /master_repl_offset:(\d+)/.exec(await node.call('INFO', 'replication'))[1],
    );
    return new Set(await Promise.all(offsets)).size === 1;
  });
  await replica.call('CONFIG', 'SET', 'masteruser', 'nobody');
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await shard.call('CLIENT', 'KILL', 'TYPE', 'replica');
  await users.insertMany(usersOf(range(100, 300)));
  // The old primary keeps its connections, and the client follows its MOVED by itself.
  await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
  await until('it is demoted', async () =>
    (await shard.call('INFO', 'replication')).includes('role:slave'),
  );
  const email = emailOf(range(100, 300).find((id) => !onShard(id) && onShard(emailOf(id))));
  await expect(users.insert({ id: freeId(partitionOf(email)), email })).rejects.toMatchObject({
    name: 'UniqueViolationError',
  });
  const survivors = range(0, 300).filter((id) => id < 100 || !onShard(id));
  await expectWhole(reader, survivors);
  await expectWhole(store, survivors);
  expect(resets).toEqual(['user']);
});

test('a reconnect and a slot move cost no repair, but a loss after the move does', async () => {
  const { cluster, store, open, users, shard, onShard, resets } = await started();
  const partition = partitionOf(range(0, 100).find(onShard));
  const target = cluster.masters.find((node) => node !== shard);
  const lookUpAll = () =>
    Promise.all(range(0, 100).map((id) => users.findOne({ where: { email: emailOf(id) } })));
  for (const node of cluster.masters) await node.call('CONFIG', 'RESETSTAT');
  await shard.call('CLIENT', 'KILL', 'TYPE', 'normal');
  expect(await lookUpAll()).not.toContain(null);
  await moveSlot(cluster, `{user.${partition}}`, target);
  await target.call('SAVE');
  expect(await lookUpAll()).not.toContain(null);
  await open();
  expect(await callsOf(shard, 'scan')).toBe(0);
  expect(resets).toEqual([]);

  // The snapshot's marker names the source of the move, which still runs.
  await users.insertMany(usersOf(range(100, 300)));
  await restart(target);
  const survivors = (await users.find({ orderBy: { id: 'asc' }, limit: 300 })).map(({ id }) => id);
  expect(survivors.length).toBeLessThan(300);
  await expectWhole(store, survivors);
  expect(resets).toEqual(['user']);
});

test('a first replica costs no repair, but a failover to it and back does', async () => {
  const args = ['--repl-diskless-sync-delay', 0, '--repl-backlog-ttl', 1];
  const { cluster, store, open, users, shard, onShard, resets } = await started({
    args,
    replicas: 1,
  });
  const replica = cluster.replicas[cluster.masters.indexOf(shard)];
  const shows = (node, pattern: RegExp) =>
    until(`INFO has ${pattern}`, async () => pattern.test(await node.call('INFO', 'replication')));
  const cutOff = async () => {
    await replica.call('CONFIG', 'SET', 'masteruser', 'nobody');
    await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
    await shard.call('CLIENT', 'KILL', 'TYPE', 'replica');
  };
  // Once its backlog has expired, a primary takes the next replica for its first.
  await cutOff();
  await shows(shard, /repl_backlog_active:0/);
  await shard.call('CONFIG', 'RESETSTAT');
  await replica.call('CONFIG', 'SET', 'masterauth', '');
  await shows(replica, /master_link_status:up/);
  await expectTaken(store, range(0, 100));
  await open();
  expect([await callsOf(shard, 'scan'), resets]).toEqual([0, []]);

  await cutOff();
  await users.insertMany(usersOf(range(100, 300)));
  await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
  await shows(shard, /master_link_status:up/);
  await shard.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
  // Redis then forgets the predecessor too, so only the epoch tells of the failovers.
  await shows(shard, /master_replid2:0{40}/);
  const survivors = range(0, 300).filter((id) => id < 100 || !onShard(id));
  await expectWhole(await open(), survivors);
  expect(resets).toEqual(['user']);
});
