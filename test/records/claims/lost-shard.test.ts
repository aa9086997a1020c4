/** One shard of a partitioned entity goes back, and the others do not. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Entity, Index, PrimaryKey } from 'keywright';
import { startCluster } from '../../support/servers';
import {
  emailOf,
  expectTaken,
  expectWhole,
  onCluster,
  range,
  recordResets,
  restart,
  User,
  usersOf,
} from './users';

let cluster;
beforeAll(async () => (cluster = await startCluster()));
afterAll(() => cluster.stop());

/** Stores 100 users before a snapshot of one shard and 200 after it. */
async function withSnapshot(entity: any = User) {
  const box = await onCluster(cluster, entity);
  const store = await box.open();
  await store.repository(entity).insertMany(usersOf(range(0, 100)));
  await box.shard.call('SAVE');
  await store.repository(entity).insertMany(usersOf(range(100, 300)));
  const survivors = (kept = 100) => range(0, 300).filter((id) => id < kept || !box.onShard(id));
  return { ...box, store, survivors, resets: recordResets() };
}

test('open stores share one repair after a restart from a snapshot', async () => {
  const { store, open, shard, survivors, resets } = await withSnapshot();
  const [taker, checker] = [await open(), await open()];
  await restart(shard);
  await Promise.all([expectTaken(taker, survivors()), expectWhole(store, survivors())]);
  expect((await checker.check()).problems).toEqual([]);
  expect(resets).toEqual(['user']);
});

test('a store that opens afterwards repairs before it resolves', async () => {
  const { store, open, shard, survivors, resets } = await withSnapshot();
  await store.close();
  await restart(shard);
  const later = await open();
  expect(resets).toEqual(['user']);
  await expectWhole(later, survivors());
});

test('a shard restarts empty, and a check is the first call', async () => {
  const { store, shard, survivors } = await withSnapshot();
  rmSync(join(shard.dir, 'dump.rdb'));
  await restart(shard);
  expect((await store.check()).problems).toEqual([]);
  await expectWhole(store, survivors(0));
});

@Entity('user', { partitions: 8, buckets: 4 })
class BucketUser {
  @PrimaryKey id: number;
  @Index({ unique: true }) email: string;
}

test.each([
  ['lookup', User, expectWhole],
  ['write', User, expectTaken],
  ['lookup in buckets', BucketUser, expectWhole],
])('a %s notices a flush after which another store restored the epoch', async (_, entity, use) => {
  const { store, open, shard, survivors, resets } = await withSnapshot(entity);
  await shard.call('FLUSHALL');
  await open({ migrating: true });
  await use(store, survivors(0), entity);
  expect((await store.check()).problems).toEqual([]);
  expect(resets).toEqual(['user']);
});

test('a record that goes back to an older value is found by it, on a healthy shard too', async () => {
  const { store, shard, onShard } = await withSnapshot();
  const users = store.repository(User);
  const id = range(0, 100).find((one) => onShard(one) && !onShard(emailOf(one)));
  await users.update(id, { email: 'new@example.com' });
  await restart(shard);
  await users.findById(id);
  await expectWhole(store, [id]);
});
