import { Redis } from 'ioredis';
import { startProxy } from '../../support/proxy';
import { standaloneUrl, topologies } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { family, openFamily, rows } from './family';

const ids = (entities) => entities.map(({ id }) => id);

test.each(topologies)('every find method includes, on %s', async (topology) => {
  const classes = family('ignore', {}, { partitions: 3, storage: 'protobuf' });
  const { parents, children } = await openFamily(await sandbox(topology), classes);
  await parents.insertMany(rows(2));
  await children.insertMany(rows(6, (id) => ({ parentId: [1, 1, 1, 1, null, 9][id - 1] })));
  const include = ['children'];
  for (const parent of [
    await parents.findById(1, { include }),
    await parents.findOneOrFail({ where: { id: 1 }, include }),
    (await parents.findByIds([7, 1], { include }))[1],
    (await parents.find({ include }))[0],
    (await parents.findPage({ limit: 1, include })).items[0],
    (await parents.iterate({ include }).next()).value,
  ]) {
    expect(ids(parent.children)).toEqual([1, 2, 3, 4]);
  }
  expect((await parents.findById(2, { include })).children).toEqual([]);
  const found = await children.findByIds([1, 5, 6], { include: ['parent'], select: [] });
  expect(found.map(({ parent }) => parent && parent.id)).toEqual([1, null, null]);
  await expect(parents.find({ include: ['label'] })).rejects.toThrow('its relations: children');
});

test('relations are never stored, and trip no write', async () => {
  const box = await sandbox();
  const classes = family();
  const { store, parents, children } = await openFamily(box, classes);
  await parents.insert({ id: 1 });
  await children.insert({ id: 1, parentId: 1, parent: { id: 1 } });
  const parent = await parents.findById(1, { include: ['children'] });
  await parents.save(Object.assign(parent, { label: 'a' }));
  await parents.upsert(parent);
  expect(
    (await box.client.hkeys(parents.keyOf(1))).filter((name) => name[0] !== '_' && name !== 'id'),
  ).toEqual(['label']);
  await store.transaction(async (tx) => {
    await tx.repository(classes[0]).update(1, { label: 'b' });
    const child = await tx.repository(classes[1]).findById(1, { include: ['parent'] });
    expect(child.parent.label).toBe('b');
    await expect(tx.repository(classes[0]).findById(1, { include: ['children'] })).rejects.toThrow(
      'reads only by id',
    );
  });
});

test('100 parents cost no more round trips than one', async () => {
  const proxy = await startProxy(standaloneUrl());
  const redis = new Redis(proxy.url);
  afterTest(() => (redis.disconnect(), proxy.stop()));
  // Pages that never split keep their upkeep out of the count.
  const options = { redis, policy: { pageSize: 3500 } };
  const { parents, children } = await openFamily(await sandbox(), family(), options);
  await parents.insertMany(rows(100));
  await children.insertMany(rows(1500, (id) => ({ parentId: (id % 100) + 1 })));
  // Requests that the client sent with no reply in between make one round trip.
  const trips = new Set();
  void proxy.cut('before-request', () => !trips.add(redis.stream.bytesRead));
  const count = async (repository, many, relation) => {
    const load = () => repository.findByIds(ids(rows(many)), { include: [relation] });
    await load();
    proxy.delay(50);
    trips.clear();
    const found = await load();
    proxy.delay(0);
    expect(found.flatMap((one) => one[relation])).toHaveLength(
      relation === 'parent' ? many : many * 15,
    );
    return trips.size;
  };
  expect([await count(parents, 1, 'children'), await count(parents, 100, 'children')]).toEqual([
    2, 2,
  ]);
  expect([await count(children, 1, 'parent'), await count(children, 100, 'parent')]).toEqual([
    2, 2,
  ]);
});
