import { Index } from 'keywright';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';
import { family, openFamily, rows } from './family';

const plainChild = (options = {}) =>
  define({ parentId: { type: Number, nullable: true, tag: 2 } }, { name: 'child', ...options });

async function filled(rule, childOptions = {}) {
  const box = await sandbox();
  const opened = await openFamily(box, family(rule, {}, childOptions), { policy: { pageSize: 4 } });
  await opened.parents.insertMany(rows(2));
  await opened.children.insertMany(rows(12, (id) => ({ parentId: id > 6 ? 2 : 1 })));
  return { box, ...opened };
}

describe.each(['restrict', 'cascade'])('with %s', (rule) => {
  test('a parent stays while a repair rebuilds the index of its children', async () => {
    const { box, store, parents, children } = await filled(rule);
    const root = `${box.prefix}:{child}:idx:parentId`;
    await box.client.set(root, 'damage');
    const stop = ({ entity }) => {
      if (entity === 'child') throw new Error('stopped');
    };
    await expect(store.check({ repair: true, onProgress: stop })).rejects.toThrow('stopped');
    await box.client.del(root); // as it is before the first record is entered again
    await expect(parents.delete(1)).rejects.toMatchObject({ name: 'UnindexedQueryError' });
    await store.check({ repair: true });
    expect(await children.count({ where: { parentId: 1 } })).toBe(6);
  });

  test('an index that has taken the name of the one that a relation needs is not used', async () => {
    const { box, parents } = await filled(rule);
    const Newer = plainChild({ on: [Index(['id', 'parentId'], { name: 'parentId' })] });
    await (await box.open([Newer], { migrating: true })).migrate();
    const unindexed = { name: 'UnindexedQueryError' };
    await expect(parents.findById(1, { include: ['children'] })).rejects.toMatchObject(unindexed);
    await expect(parents.delete(2)).rejects.toMatchObject(unindexed);
  });
});

test('a running class uses its index under the name that a newer one gave it', async () => {
  const { box, parents, children } = await filled('cascade');
  const Newer = plainChild({ on: [Index(['parentId'], { name: 'owner' })] });
  await (await box.open([Newer])).migrate({ drop: true });
  expect((await parents.findById(1, { include: ['children'] })).children).toHaveLength(6);
  await parents.delete(1);
  expect(await children.count()).toBe(6);
});

test('no rule is broken while the children are converted', async () => {
  const { box, parents } = await filled('cascade');
  const versioned = family('cascade', {}, { schemaVersion: 1 });
  const { store } = await openFamily(box, versioned, { migrating: true });
  let deleting;
  const up = () => (deleting ??= parents.delete(1).catch((error) => error)).then(() => undefined);
  await store.migrate({ transforms: [{ entity: 'child', version: 1, up }] });
  expect(await deleting).toMatchObject({ message: expect.stringContaining('child is paused') });

  const classes = family(
    'cascade',
    { buckets: 2 },
    { storage: 'protobuf', partitions: 3, schemaVersion: 1 },
  );
  const next = await openFamily(box, classes, { migrating: true });
  await next.store.migrate();
  await expect(parents.delete(1)).rejects.toMatchObject({ name: 'SchemaError' });
  await expect(next.children.insert({ id: 20, parentId: 3 })).rejects.toThrow('no record');
  await next.parents.delete(1);
  expect(await next.store.check()).toEqual({ records: 7, problems: [] });
});
