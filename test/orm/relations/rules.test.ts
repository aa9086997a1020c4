import { ManyToOne } from 'keywright';
import { define } from '../../schema/define';
import { startProxy } from '../../support/proxy';
import { seeded } from '../../support/random';
import { standaloneUrl } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { family, openFamily, rows } from './family';

const named = (name) => ({ name });
const group = { group: 'home' };

describe.each<[string, string, object, object]>([
  ['plain entities', 'standalone', {}, {}],
  ['buckets and partitions', 'standalone', { buckets: 4 }, { partitions: 3 }],
  ['a group', 'cluster', group, group],
])('%s on %s', (_, topology, parentOptions, childOptions) => {
  async function setUp(rule) {
    const box = await sandbox(topology);
    const classes = family(rule, parentOptions, childOptions);
    const options = { policy: { pageSize: 4 } };
    const opened = await openFamily(box, classes, options);
    await opened.parents.insertMany(rows(3));
    await opened.children.insertMany(rows(20, (id) => ({ parentId: (id % 2) + 1 })));
    return { ...opened, classes, another: () => openFamily(box, classes, options) };
  }

  test('restrict is the default, and a child needs its parent', async () => {
    const { parents, children } = await setUp(undefined);
    await expect(parents.delete(1)).rejects.toMatchObject({ name: 'ConflictError', id: 1 });
    expect([await parents.delete(3), await parents.delete(3)]).toEqual([true, false]);
    const refusal = { name: 'ValidationError', field: 'parentId', value: 3 };
    await expect(children.insert({ id: 50, parentId: 3 })).rejects.toMatchObject(refusal);
    const moves = [1, 3, 2].map((parentId) => children.update(1, { parentId }));
    const outcomes = await Promise.allSettled(moves);
    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  });

  test('cascade and setNull follow single and bulk deletes', async () => {
    const cascading = await setUp('cascade');
    await cascading.parents.delete(1);
    expect(await cascading.children.count()).toBe(10);
    expect(await cascading.parents.deleteAll()).toBe(2);
    expect(await cascading.children.count()).toBe(0);
    const { parents, children } = await setUp('setNull');
    await parents.deleteMany({ where: { id: 1 } });
    expect(await children.count({ where: { parentId: null } })).toBe(10);
  });

  test('a transaction is judged by its final state', async () => {
    const { store, classes, children } = await setUp('restrict');
    const run = (body) =>
      store.transaction((tx) => body(...classes.map((one) => tx.repository(one))));
    await run(async (p, c) => {
      await p.delete(1);
      for (let id = 2; id <= 20; id += 2) await c.update(id, { parentId: 4 });
      await p.insert({ id: 4 });
    });
    expect(await children.count({ where: { parentId: 4 } })).toBe(10);
    const orphaning = run(async (p, c) => [
      await c.insert({ id: 50, parentId: 3 }),
      await p.delete(3),
    ]);
    await expect(orphaning).rejects.toMatchObject(named('ConflictError'));
    await expect(run((p, c) => c.insert({ id: 50, parentId: 9 }))).rejects.toMatchObject(
      named('ValidationError'),
    );
  });

  test.each(['restrict', 'cascade', 'setNull'])(
    'racing writers leave no orphan under %s',
    async (rule) => {
      const first = await setUp(rule);
      const stores = [first, await first.another(), await first.another()];
      const random = seeded(7);
      for (let round = 0; round < 20; round++) {
        const calls = Array.from({ length: 12 }, async () => {
          const { parents, children } = random.pick(stores);
          const [id, parentId] = [random.int(20) + 1, random.int(8) + 1];
          for (let wait = random.int(4); wait > 0; wait--) await parents.exists(1);
          return random.pick([
            () => parents.upsert({ id: parentId }),
            () => parents.delete(parentId),
            () => children.upsert({ id, parentId }),
            () => children.update(id, { parentId }),
          ])();
        });
        for (const { reason } of (await Promise.allSettled(calls)) as any) {
          expect(reason?.message ?? 'none').toMatch(/none|cannot be deleted|no record of/i);
        }
        const all = await first.children.find({ include: ['parent'] });
        expect(all.filter(({ parentId, parent }) => parentId !== null && !parent)).toEqual([]);
      }
    },
  );
});

test.each([0, 1])(
  'a child that comes while a delete with %i children is on its way goes too',
  async (count) => {
    const box = await sandbox();
    const proxy = await startProxy(standaloneUrl());
    afterTest(() => proxy.stop());
    const classes = family('cascade');
    const { parents, children } = await openFamily(box, classes);
    const slow = await openFamily(box, classes, { redis: proxy.url });
    await parents.insert({ id: 1 });
    await children.insertMany(rows(count, () => ({ parentId: 1 })));
    const { held, release } = proxy.hold('request', 'UNLINK');
    const deleting = slow.parents.delete(1);
    await held;
    await children.insert({ id: 9, parentId: 1 });
    release();
    expect([await deleting, await children.count()]).toEqual([true, 0]);
  },
);

test('cascades follow self-references and end at cycles', async () => {
  const up = ManyToOne(() => Node, { by: 'upId', onDelete: 'cascade' });
  const Node = define({ upId: { type: Number, optional: true }, up });
  const nodes: any = (await (await sandbox('cluster')).open([Node])).repository(Node);
  for (const [id, upId] of [[1, 1], [2, 1], [3, 2], [4, 3], [5]]) await nodes.insert({ id, upId });
  await nodes.update(1, { upId: 3 });
  await nodes.delete(2);
  expect((await nodes.find()).map(({ id }) => id)).toEqual([5]);
});

test('more children than a transaction takes change nothing, and expired ones do not count', async () => {
  const policy = { maxTransactionRecords: 5 };
  for (const [rule, error] of [
    ['cascade', 'LimitError'],
    ['restrict', 'ConflictError'],
  ]) {
    const box = await sandbox();
    const { parents, children } = await openFamily(box, family(rule, {}, { ttl: 100 }), { policy });
    await parents.insert({ id: 1 });
    await children.insertMany(rows(20, () => ({ parentId: 1 })));
    await expect(parents.delete(1)).rejects.toMatchObject(named(error));
    expect([await parents.count(), await children.count()]).toEqual([1, 20]);
    await box.client.del(rows(20).map(({ id }) => children.keyOf(id))); // as expiry does
    expect(await parents.delete(1)).toBe(true);
  }
});

test('a rule that cannot be kept is a SchemaError that names the fix', async () => {
  const [box, cluster] = [await sandbox(), await sandbox('cluster')];
  await expect(cluster.open(family())).rejects.toThrow('give both the same `group`');
  await expect(box.open(family('cascade', { ttl: 5 }))).rejects.toThrow('remove the ttl');
  await expect(box.open([family()[0]])).rejects.toThrow('list it in `entities`');
  const selfTied = (field, options) => {
    const Node = define({ upId: field, up: ManyToOne(() => Node, { by: 'upId', ...options }) });
    return box.open([Node]);
  };
  await expect(selfTied({ type: Number }, { onDelete: 'setNull' })).rejects.toThrow(
    'make it nullable',
  );
  await expect(selfTied({ type: String }, {})).rejects.toThrow('give both one type');
  await expect(selfTied({ type: Number }, { by: 'x' })).rejects.toThrow('is not a field');
  const { parents } = await openFamily(box, family());
  await expect(parents.insert({ id: 1 }, { ttl: 5 })).rejects.toMatchObject(named('SchemaError'));
});

test('a relation over records that its index does not cover yet gives no partial answer', async () => {
  const box = await sandbox();
  const Old = define({ parentId: { type: Number, nullable: true } }, { name: 'child' });
  await (await box.open([Old])).repository(Old).insert({ id: 1, parentId: 1 });
  const { parents } = await openFamily(box, family('cascade'));
  await parents.insert({ id: 1 });
  await expect(parents.delete(1)).rejects.toMatchObject(named('UnindexedQueryError'));
  await expect(parents.find({ include: ['children'] })).rejects.toMatchObject(
    named('UnindexedQueryError'),
  );
});
