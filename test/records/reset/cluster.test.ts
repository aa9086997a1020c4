import { startCluster } from '../../support/servers';
import { locateSlot } from '../../support/slots';
import { expectDeclared, indexedUser, item, plainUser, range, toCents, user, world } from './world';

let cluster, box;
beforeAll(async () => (cluster = await startCluster()));
afterAll(() => cluster.stop());
beforeEach(() => void (box = world(cluster.masters)));

const spread = { partitions: 6 };

async function shardOf(hashtag) {
  const { owner } = await locateSlot(cluster.nodes[0], `{${hashtag}}`);
  return cluster.masters.find(({ port }) => port === owner.port);
}

/** A group on another shard than an entity's schema. */
async function groupApartFrom(entity) {
  for (const group of 'abcdefgh') {
    if ((await shardOf(group)) !== (await shardOf(entity))) return { group };
  }
}

describe.each([0, 1, 2])('shard %i alone', (at) => {
  describe.each(['is flushed', 'goes back to before the indexes', 'goes back to before the build'])(
    '%s',
    (kind) => {
      test.each([
        ['the class with the indexes', async () => {}],
        ['a new store of an older class', () => box.open(plainUser(spread))],
      ])('and %s comes first', async (_, touch) => {
        const shard = cluster.masters[at];
        const old = await box.open(plainUser(spread));
        await old.records.insertMany(range(40).map(user));
        const beforeIndexes = await box.snapshot(shard);
        const next = await box.open(indexedUser(spread), { migrating: true });
        const beforeBuild = await box.snapshot(shard);
        await next.store.migrate();
        if (kind === 'is flushed') await shard.call('FLUSHALL');
        else await (kind.endsWith('build') ? beforeBuild : beforeIndexes)();
        await touch();

        const left = await next.records.find({ where: { city: 'Oslo' }, limit: 100 });
        expect(left).toHaveLength(kind === 'is flushed' ? await old.records.count() : 40);
        for (const { id, email } of left) {
          await expect(next.records.insert({ id: 100 + id, email })).rejects.toMatchObject({
            ownerId: id,
          });
        }
        expect(await box.states()).toEqual({ email: 'ready', city: 'ready' });
        expect(await box.names()).toEqual(['user']);
        expect(box.resets).toContain('user');
        await expectDeclared(next);
      });
    },
  );
});

describe('a schema that is lost while its records survive', () => {
  test('comes back from a copy, with no store open', async () => {
    const apart = await groupApartFrom('user');
    await (await box.open(indexedUser(apart))).store.close();
    await (await shardOf('user')).call('FLUSHALL');
    const { records } = await box.open(plainUser(apart));
    await records.insert(user(1));
    await expect(records.insert({ id: 9, email: 'u1' })).rejects.toMatchObject({ ownerId: 1 });
    expect(box.resets).toEqual(['user']);
  });

  test('gets complete indexes from a new store, with no other open and no copy', async () => {
    const apart = await groupApartFrom('user');
    const old = await box.open(plainUser(apart));
    await old.records.insertMany(range(5).map(user));
    await old.store.close();
    await box.client.del(`${box.prefix}:{${apart.group}}:user:meta:copy`);
    await (await shardOf('user')).call('FLUSHALL');
    const next = await box.open(indexedUser(apart));
    expect(await next.records.count({ where: { city: 'Oslo' } })).toBe(5);
    await expect(next.records.insert({ id: 9, email: 'u1' })).rejects.toMatchObject({ ownerId: 1 });
    await expectDeclared(next);
  });

  test.each(['is flushed', 'goes back'])('keeps their version if its shard %s', async (kind) => {
    const apart = await groupApartFrom('item');
    await (await box.open(item(0, apart))).records.insert({ id: 1, price: 19.99 });
    const shard = await shardOf('item');
    const goBack = await box.snapshot(shard);
    const { store, records } = await box.open(item(1, apart), { migrating: true });
    await store.migrate({ transforms: [toCents] });
    await (kind === 'goes back' ? goBack() : shard.call('FLUSHALL'));
    await box.open(item(0, apart));
    await records.insert({ id: 2, price: 1999 });
    await store.migrate({ transforms: [toCents] });
    expect(await records.count({ where: { price: 1999 } })).toBe(2);
    expect((await store.check()).problems).toEqual([]);
  });
});

test.each([0, 1, 2])(
  'records that shard %i takes back past a transform are refused',
  async (at) => {
    const old = await box.open(item(0, spread));
    await old.records.insertMany(range(40).map((id) => ({ id, price: 19.99 })));
    const goBack = await box.snapshot(cluster.masters[at]);
    const { store, records } = await box.open(item(1, spread), { migrating: true });
    await store.migrate({ transforms: [toCents] });
    const goForward = await box.snapshot(cluster.masters[at]);
    await goBack();
    const refusal = 'went back to before the last conversion of item';
    await expect(records.count()).rejects.toThrow(refusal);
    await expect(store.migrate({ transforms: [toCents] })).rejects.toThrow(refusal);
    await goForward();
    expect(await records.count({ where: { price: 1999 } })).toBe(40);
    expect((await store.check()).problems).toEqual([]);
  },
);
