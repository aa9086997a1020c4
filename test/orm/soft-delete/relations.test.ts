import { DeletedAt, ManyToMany, ManyToOne, OneToMany, PartitionKey } from 'keywright';
import { define } from '../../schema/define';
import { ids } from '../../support/shop';
import { sandbox } from '../../support/store';
import { ALL, expectClean } from './setup';

function family(onDelete, extra = {}) {
  const Parent = define(
    { deletedAt: DeletedAt, children: OneToMany(() => Child, { by: 'parentId' }) },
    { name: 'parent' },
  );
  const Child = define(
    {
      note: { type: String, optional: true },
      parentId: { type: 'int', nullable: true },
      parent: ManyToOne(() => Parent, { by: 'parentId', onDelete }),
      ...extra,
    },
    { name: 'child' },
  );
  return [Parent, Child];
}

async function open(onDelete, extra = {}, box?) {
  const classes = family(onDelete, { deletedAt: DeletedAt, ...extra });
  const store = await (box ?? (await sandbox())).open(classes);
  const [parents, children] = classes.map((one) => store.scope('acme').repository(one));
  await parents.upsert({ id: 1 });
  for (const id of [1, 2]) await children.upsert({ id, parentId: 1 });
  await children.softDelete(1);
  return { store, classes, parents, children };
}

test('include leaves out soft-deleted records, and the link survives', async () => {
  const { store, parents, children } = await open('restrict');
  const childrenOf = async (extra) =>
    ids((await parents.findById(1, { include: ['children'], ...extra })).children);
  expect([await childrenOf({}), await childrenOf(ALL)]).toEqual([[2], [1, 2]]);
  await parents.softDelete(1);
  const include = ['parent'];
  const child = await children.findById(2, { include });
  expect(child.parent).toBeNull();
  expect((await children.find({ include }))[0].parent).toBeNull();
  expect((await store.transaction(() => children.findById(2, { include }))).parent).toBeNull();
  await children.save(Object.assign(child, { note: 'x' }));
  expect((await children.find({ include, ...ALL })).map(({ parent }) => parent.id)).toEqual([1, 1]);
  await expectClean(store);
});

test('so do its object form and a @ManyToMany, at every depth', async () => {
  const { parents } = await open('restrict');
  for (const options of [{ limit: 5 }, { select: ['note'] }, { where: { note: null } }]) {
    const include = { children: { ...options, include: { parent: { include: ['children'] } } } };
    const shown = async (extra) => {
      const { children } = await parents.findById(1, { include, ...extra });
      return [ids(children), ids(children[0].parent.children)];
    };
    expect(await shown({})).toEqual([[2], [2]]);
    expect((await shown(ALL)).flat()).toEqual([1, 2, 1, 2]);
  }

  const tags = ManyToMany(() => Tag, { through: () => Link });
  const Post = define({ tags }, { name: 'post' });
  const Tag = define({ deletedAt: DeletedAt }, { name: 'tag' });
  const sides = {
    postId: { type: 'int' },
    tagId: { type: 'int' },
    post: ManyToOne(() => Post, { by: 'postId' }),
    tag: ManyToOne(() => Tag, { by: 'tagId' }),
  };
  const Link = define({ ...sides, deletedAt: DeletedAt }, { name: 'link' });
  const store = await (await sandbox()).open([Post, Tag, Link]);
  const [posts, allTags, links] = [Post, Tag, Link].map((one) => store.repository<any>(one));
  await posts.insert({ id: 1 });
  await allTags.insertMany([1, 2, 3].map((id) => ({ id })));
  await links.insertMany([1, 2, 3].map((id) => ({ id, postId: 1, tagId: id })));
  await Promise.all([allTags.softDelete(1), links.softDelete(2)]);
  const tagsOf = async (options, extra = {}) =>
    ids(((await posts.findById(1, { include: { tags: options }, ...extra })) as any).tags);
  expect([await tagsOf(true), await tagsOf({ limit: 1 })]).toEqual([[3], [3]]);
  expect(await tagsOf({ orderBy: { id: 'desc' } }, ALL)).toEqual([3, 2, 1]);
});

describe.each([
  ['shared', {}],
  ['in tenants', { tenant: PartitionKey({ type: String }) }],
])('deleting a parent for good reaches soft-deleted children %s', (_, extra) => {
  const remove = ({ store, classes }) => store.repository(classes[0]).delete(1);

  test('restrict', async () => {
    const opened = await open('restrict', extra);
    await opened.children.delete(2);
    await expect(remove(opened)).rejects.toThrow(/soft-deleted ones too/);
  });

  test('cascade', async () => {
    const opened = await open('cascade', extra);
    await opened.parents.softDelete(1);
    expect(await opened.children.count()).toBe(1);
    expect(await remove(opened)).toBe(true);
    expect(await opened.store.check()).toEqual({ records: 0, problems: [] });
  });

  test('setNull', async () => {
    const opened = await open('setNull', extra);
    await remove(opened);
    await opened.children.restore(1);
    expect((await opened.children.find()).map(({ parentId }) => parentId)).toEqual([null, null]);
    await expectClean(opened.store);
  });
});

test('a process whose classes lack the @DeletedAt leaves no orphan either', async () => {
  const box = await sandbox();
  const classes = family('cascade');
  const older = await box.open(classes);
  await older.repository<any>(classes[0]).insert({ id: 1 });
  await older.repository<any>(classes[1]).insert({ id: 1, parentId: 1 });
  const { store } = await open('cascade', {}, box);
  await older.repository<any>(classes[0]).delete(1);
  expect(await store.check()).toEqual({ records: 0, problems: [] });
});

test('children that are soft-deleted and restored meanwhile do not escape a cascade', async () => {
  const box = await sandbox();
  const one = await open('cascade', {}, box);
  const parents = (await box.open(one.classes)).repository<any>(one.classes[0]);
  for (let round = 0; round < 20; round++) {
    await parents.upsert({ id: 1 });
    for (const id of [1, 2])
      await one.children.delete(id).then(() => one.children.insert({ id, parentId: 1 }));
    await one.children.softDelete(1);
    await Promise.all([one.children.restore(1), parents.delete(1), one.children.softDelete(2)]);
    expect(await one.children.count(ALL)).toBe(0);
  }
});

test('nor do two that change places between the reads of an index and its twin', async () => {
  const box = await sandbox();
  const { classes, children } = await open('cascade', {}, box);
  const other: any = await box.open(classes);
  const { layout } = other.sessions.tables.find(({ declared }) => declared.name === 'child');
  const [live, twin] = ['parentId', 'parentId~deleted'].map((name) =>
    layout.partitions.all[0].tree(name),
  );
  const [readLive, readTwin] = [jest.spyOn(live, 'readGuarded'), twin.readGuarded.bind(twin)];
  jest.spyOn(twin, 'readGuarded').mockImplementationOnce(async (...args) => {
    await readLive.mock.results[0].value;
    await Promise.all([children.restore(1), children.softDelete(2)]);
    return readTwin(...args);
  });
  await other.repository(classes[0]).delete(1);
  expect(await children.count(ALL)).toBe(0);
});
