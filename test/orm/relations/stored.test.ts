import { importRecords, ManyToOne } from 'keywright';
import { dump, restored } from '../../tools/dump/text';
import { ids, refused } from '../../support/shop';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';
import { family, openFamily, rows } from './family';

const label = { label: { type: String, optional: true, tag: 2 } };
const parentId = { parentId: { type: Number, nullable: true, tag: 2 } };

describe.each([
  ['hash', 'standalone', {}],
  ['protobuf', 'standalone', { storage: 'protobuf' }],
  ['hash', 'cluster', { group: 'family' }],
])('%s on %s', (_, topology, options) => {
  const loneParent = (more = {}) => define(label, { name: 'parent', ...options, ...more });
  const loneChild = () => define(parentId, { name: 'child', ...options });
  let box;
  beforeEach(async () => (box = await sandbox(topology)));

  async function alone(target, storeOptions = {}) {
    const store = await box.open([target], storeOptions);
    return [store.repository(target), store];
  }
  const related = (rule, childOptions = {}, storeOptions = {}) =>
    openFamily(box, family(rule, options, { ...options, ...childOptions }), storeOptions);
  async function filled(rule, childOptions = {}) {
    const opened = await related(rule, childOptions);
    await opened.parents.insertMany(rows(3));
    await opened.children.insertMany(rows(4, (id) => ({ parentId: id > 2 ? 2 : 1 })));
    return opened;
  }
  const stored = async (name) =>
    JSON.parse(await box.client.get(`${box.prefix}:{${name}}:meta:schema`));

  describe.each([
    ['by itself', (_, call) => call()],
    ['in a transaction', (store, call) => store.transaction(call)],
  ])('a write %s', (_, run) => {
    test.each(['before', 'after'])('of a store with only the parent, opened %s', async (when) => {
      const early = when === 'before' && (await alone(loneParent()));
      const { store: full } = await filled('restrict');
      const [parents, store] = early || (await alone(loneParent()));
      const calls = [() => parents.delete(1), () => parents.deleteAll()];
      for (const call of calls) await refused(run(store, call), 'ConflictError');
      await refused(
        run(store, () => parents.expire(1, 5)),
        'SchemaError',
      );
      await run(store, () => parents.delete(3));
      expect(await full.check()).toEqual({ records: 6, problems: [] });
    });

    test.each([
      ['cascade', [3, 4]],
      ['setNull', [1, 2, 3, 4]],
    ])('with only the parent keeps %s, with events', async (rule, left) => {
      const [parents, store] = await alone(loneParent());
      const { children, store: full } = await filled(rule, { events: true });
      await run(store, () => parents.delete(1));
      expect(ids(await children.find({ orderBy: { id: 'asc' } }))).toEqual(left);
      expect(await children.count({ where: { parentId: 1 } })).toBe(0);
      const [stream] = (await box.keys()).filter((key) => key.endsWith('meta:events'));
      expect([await box.client.xlen(stream), (await full.check()).problems]).toEqual([6, []]);
    });

    test('of a class from before the relation needs the parent', async () => {
      const [children, store] = await alone(loneChild());
      await filled('restrict');
      const calls = [
        () => children.insert({ id: 9, parentId: 9 }),
        () => children.update(1, { parentId: 9 }),
      ];
      for (const call of calls)
        await refused(run(store, call), 'ValidationError', { field: 'parentId' });
      await run(store, () => children.insert({ id: 9, parentId: 3 }));
    });
  });

  test('rules are followed through entities that have no class here', async () => {
    const [Parent, Child] = family('cascade', options, options);
    const Toy = define(
      { childId: { type: Number, tag: 2 }, child: ManyToOne(() => Child, { by: 'childId' }) },
      { name: 'toy', ...options },
    );
    const { children } = await filled('cascade');
    await (await box.open([Parent, Child, Toy])).repository(Toy).insert({ id: 1, childId: 1 });
    const [parents] = await alone(loneParent());
    await refused(parents.delete(1), 'ConflictError');
    await parents.delete(2);
    expect(await children.count()).toBe(2);
  });

  test('a changed rule holds for the others, and a class keeps its own if it is safer', async () => {
    const first = await filled('restrict');
    const [parents] = await alone(loneParent());
    await refused(parents.delete(1), 'ConflictError');
    await related('cascade');
    await refused(first.parents.delete(1), 'ConflictError');
    await parents.delete(1);
    await related('ignore');
    await parents.expire(3, 100);
    await parents.delete(2);
    expect(await first.children.count()).toBe(2);
    await parents.persist(3);
    await related('restrict');
    await first.children.update(3, { parentId: 3 });
    await refused(parents.delete(3), 'ConflictError');
  });

  test('a running class does not cascade once the stored rule is safer', async () => {
    const first = await filled('cascade');
    await related('setNull');
    await first.parents.delete(1);
    await related('restrict');
    await refused(first.parents.delete(2), 'ConflictError');
    expect(await first.children.count()).toBe(4);
  });

  test('a parent with a deadline from before the rule takes no children', async () => {
    await (await alone(loneParent()))[0].insert({ id: 9 }, { ttl: 600 });
    const { parents, children, store } = await related('restrict');
    const adopt = () => children.insert({ id: 1, parentId: 9 });
    const calls = [
      adopt,
      () => store.transaction(adopt),
      () => store.transaction(() => parents.findById(9).then(adopt)),
    ];
    const message = expect.stringContaining('persist');
    for (const call of calls) await refused(call(), 'ValidationError', { message });
    await store.transaction(() => parents.persist(9).then(adopt));
    expect([await parents.ttl(9), await children.count()]).toEqual([null, 1]);
  });

  test('a process with no class for the children follows their migration', async () => {
    await filled('cascade');
    const [parents] = await alone(loneParent());
    await parents.delete(1);
    const next = await related('cascade', { buckets: 2, schemaVersion: 1 }, { migrating: true });
    await next.store.migrate({ transforms: [{ entity: 'child', version: 1, up() {} }] });
    await parents.delete(2);
    expect(await next.store.check()).toEqual({ records: 1, problems: [] });
  });

  test('a rule stays until the child drops it', async () => {
    await filled('restrict');
    const [parents, parentStore] = await alone(loneParent());
    const [, childStore] = await alone(loneChild());
    const step = (status) => ({
      entity: 'child',
      action: 'drop-relation',
      subject: 'parentId',
      status,
    });
    expect((await childStore.migrate()).steps).toContainEqual(step('kept'));
    await parentStore.migrate({ drop: true });
    await refused(parents.delete(1), 'ConflictError');
    expect((await childStore.migrate({ drop: true })).steps).toContainEqual(step('done'));
    expect(await parents.delete(1)).toBe(true);
    await parentStore.migrate({ drop: true });
    expect((await stored('parent')).schema.referencedBy).toBeUndefined();
  });

  test('a rule makes both entities format 2, and a relation without one neither', async () => {
    const formats = async () => [(await stored('parent')).format, (await stored('child')).format];
    await related('ignore');
    expect(await formats()).toEqual([1, 1]);
    await related('setNull');
    expect(await formats()).toEqual([2, 2]);
  });

  test('check reports the orphans from before a rule, and repairs leave them', async () => {
    const loose = await filled('ignore');
    await loose.parents.delete(1);
    expect((await loose.store.check()).problems).toEqual([]);
    await related('restrict');
    const [, childStore] = await alone(loneChild());
    const orphan = (id) => ({ kind: 'orphan-record', entity: 'child', id, field: 'parentId' });
    expect(await childStore.check({ repair: true })).toMatchObject({
      records: 4,
      problems: [1, 2].map((id) => ({ ...orphan(id), mended: false })),
    });
  });

  test('check raises no false alarm while parents go with their children', async () => {
    const { store, parents, children } = await related('cascade');
    await parents.insertMany(rows(150));
    await children.insertMany(rows(600, (id) => ({ parentId: (id % 150) + 1 })));
    let deleting = true;
    const deletes = (async () => {
      for (const { id } of rows(150)) await parents.delete(id);
      deleting = false;
    })();
    while (deleting) expect((await store.check()).problems).toEqual([]);
    await deletes;
  });

  test('an import takes children first, and reports the orphans that remain', async () => {
    const classes = family('restrict', options, options);
    const { store } = await openFamily(box, classes);
    const old = `${box.prefix}:old`;
    for (const id of [1, 2]) await box.client.hset(`${old}:c:${id}`, { parentId: id });
    await box.client.hset(`${old}:p:1`, { label: 'one' });
    const run = (at, letter) =>
      importRecords(store, classes[at], { pattern: `${old}:${letter}:{id}`, layout: 'hash' });
    expect(await run(1, 'c')).toMatchObject({ imported: 2, orphaned: 2 });
    const orphans = [{ entity: 'child', id: 2, field: 'parentId' }];
    expect(await run(0, 'p')).toMatchObject({ imported: 1, orphaned: 1, orphans });
    expect((await store.check()).problems).toMatchObject(orphans);
    await box.client.hset(`${old}:p:2`, { label: 'two' });
    await box.client.expire(`${old}:p:2`, 100);
    await refused(run(0, 'p'), 'SchemaError');
    await box.client.persist(`${old}:p:2`);
    expect(await run(0, 'p')).toEqual({ imported: 1, skipped: 1, rejected: 0, rejections: [] });
  });

  test('a restore brings the rules, and reports orphans', async () => {
    const text = await dump((await filled('restrict')).store);
    box = await sandbox(topology);
    const withoutParent = text.replace(/.*"of":"parent".*"id":1\b.*\n/, '');
    const empty = await box.open([]);
    expect(await restored(empty, withoutParent)).toMatchObject({ restored: 6, orphaned: 2 });
    expect((await restored(empty, text)).orphaned).toBeUndefined();
    await refused((await alone(loneParent()))[0].delete(1), 'ConflictError');
  });

  test('a transform cannot make an orphan', async () => {
    const { children } = await filled('restrict');
    const { store } = await related('restrict', { schemaVersion: 1 }, { migrating: true });
    const up = (child) => void (child.parentId += 2);
    const { problems } = await store.migrate({ transforms: [{ entity: 'child', version: 1, up }] });
    expect(problems).toMatchObject([3, 4].map((id) => ({ kind: 'invalid-record', id })));
    expect((await children.findById(1)).parentId).toBe(1);
  });
});

test('a store says that it has another class of that name', async () => {
  const store = await (await sandbox()).open([define({})]);
  expect(() => store.repository(define({}))).toThrow(/hot reload.*open one with the new class/);
});
