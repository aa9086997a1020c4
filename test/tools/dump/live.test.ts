import { Index, ManyToOne, PrimaryKey } from 'keywright';
import { family, openFamily, rows } from '../../orm/relations/family';
import { define } from '../../schema/define';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { dump, restored } from './text';

const account = (options = {}) =>
  define({ code: [Index({ unique: true }), { type: 'int', tag: 2 }] }, options);

async function accounts(count, options = {}, topology = 'standalone') {
  const Account = account(options);
  const box = await sandbox(topology);
  const store = await box.open([Account]);
  const things = store.repository(Account) as any;
  await things.insertMany(rows(count, (id) => ({ code: id })));
  const copy = await (await sandbox(topology)).open([Account]);
  const codes = async (of) =>
    (await of.repository(Account).find({ orderBy: { id: 'asc' } })).map(({ id, code }) => [
      id,
      code,
    ]);
  /** Gives each record the code of the next. */
  async function rotate(ids) {
    const old = await Promise.all(ids.map(async (id) => (await things.findById(id)).code));
    await things.update(ids[0], { code: -ids[0] });
    for (let at = ids.length - 1; at >= 0; at--) {
      await things.update(ids[at], { code: old[(at + 1) % ids.length] });
    }
  }
  return { ...box, store, things, copy, codes, rotate };
}

/** Runs a task once, when the dump has read its first records and not yet the others. */
function midway(task, after = 0) {
  let done = false;
  return async (records) => {
    if (done || records <= after) return;
    done = true;
    await task();
  };
}

describe.each(topologies)('on %s', (topology) => {
  test.each([{}, { storage: 'protobuf', partitions: 3 }, { buckets: 4 }])(
    'unique values that move during a dump of %j lose no record',
    async (options) => {
      const { store, things, copy, codes, rotate } = await accounts(900, options, topology);
      const findings = [];
      const move = midway(async () => {
        await things.update(1, { code: 5000 });
        await things.update(900, { code: 1 });
        await rotate([2, 899]);
        await rotate([3, 4, 5, 898, 6, 7, 897, 896, 8]);
      });
      const file = await dump(store, findings, move);
      expect(findings).toEqual([]);
      expect(await restored(copy, file)).toMatchObject({ restored: 900, rejected: 0 });
      expect(await restored(copy, file)).toMatchObject({ unchanged: 900, rejected: 0 });
      expect((await copy.check()).problems).toEqual([]);
      if (!('partitions' in options)) expect(await codes(copy)).toEqual(await codes(store));
    },
  );

  test('a dump under writers that keep swapping restores every record', async () => {
    const { store, copy, rotate } = await accounts(1200, { partitions: 2 }, topology);
    let running = true;
    const writers = [0, 1, 2, 3].map(async (lane) => {
      const pick = (n) => (n % 300) * 4 + lane + 1;
      for (let n = 0; running; n++) await rotate([pick(n * 7), pick(n * 7 + 1 + ((n * 13) % 299))]);
    });
    const findings = [];
    const pause = () => new Promise((resolve) => setTimeout(resolve, 40));
    const file = await dump(store, findings, pause).finally(() => (running = false));
    await Promise.all(writers);
    expect(findings).toEqual([]);
    expect(await restored(copy, file)).toMatchObject({ restored: 1200, rejected: 0 });
  });

  test('parents that come and go during a dump leave no orphan', async () => {
    const options = { group: 'family' };
    const classes = family('cascade', options, options);
    const { store, parents, children } = await openFamily(await sandbox(topology), classes);
    await parents.insertMany(rows(600));
    await children.insertMany(rows(600, (id) => ({ parentId: id })));
    const change = midway(async () => {
      await children.update(2, { parentId: 599 });
      await parents.delete(1);
      await parents.delete(2);
    });
    const file = await dump(store, [], change);
    const copy = await openFamily(await sandbox(topology), classes);
    expect(await restored(copy.store, file)).toEqual({
      restored: 598 + 599,
      unchanged: 0,
      expired: 0,
      rejected: 0,
      lines: [],
    });
    expect((await copy.children.findById(2)).parentId).toBe(599);
  });
});

test('a parent that comes behind the walk is added, with its own parent', async () => {
  const Node = define({
    up: { type: Number, nullable: true },
    parent: ManyToOne(() => Node, { by: 'up' } as never),
  });
  const store = await (await sandbox()).open([Node]);
  const nodes = store.repository(Node) as any;
  await nodes.insertMany(rows(600, () => ({ up: null })));
  const grow = midway(async () => {
    await nodes.insert({ id: -2, up: null });
    await nodes.insert({ id: -1, up: -2 });
    await nodes.update(600, { up: -1 });
  });
  const report = await restored(await (await sandbox()).open([]), await dump(store, [], grow));
  expect([report.restored, report.orphaned]).toEqual([602, undefined]);
});

test('the holder of a moved value is left out if it was deleted', async () => {
  const { store, things, copy, codes } = await accounts(600);
  const move = midway(async () => {
    await things.delete(1);
    await things.update(600, { code: 1 });
  });
  expect(await restored(copy, await dump(store, [], move))).toMatchObject({
    restored: 599,
    rejected: 0,
  });
  expect(await codes(copy)).toEqual(await codes(store));
});

test('records that share a unique value in Redis itself are dumped and named', async () => {
  const { store, things, client } = await accounts(3);
  await client.hset(things.keyOf(3), 'code', '1');
  const findings: any[] = [];
  expect((await dump(store, findings)).match(/"record"/g)).toHaveLength(3);
  expect(findings).toEqual([{ entity: 'thing', index: 'code', ids: ['3', '1'] }]);
});

test('duplicates in a unique index that is not built yet are restored', async () => {
  const box = await sandbox();
  const Plain = define({ code: { type: 'int', tag: 2 } });
  const store = await box.open([Plain]);
  await store.repository(Plain).insertMany(rows(2, () => ({ code: 1 })));
  await box.open([account()], { migrating: true });
  const empty = await (await sandbox()).open([]);
  expect(await restored(empty, await dump(store))).toMatchObject({ restored: 2, rejected: 0 });
});

test('an id that was generated during the dump is not generated again', async () => {
  const Thing = define({ id: PrimaryKey({ type: 'int', generate: 'sequence' }) });
  const store = await (await sandbox()).open([Thing]);
  const things = store.repository(Thing) as any;
  await things.insertMany(Array.from({ length: 600 }, () => ({})));
  const file = await dump(
    store,
    [],
    midway(async () => things.delete((await things.insert({})).id)),
  );
  const copy = await (await sandbox()).open([Thing]);
  await restored(copy, file);
  expect(await copy.repository(Thing).insert({})).toMatchObject({ id: 602 });
});

test.each([{}, { partitions: 3 }])('overwrite undoes swaps in %j', async (options) => {
  const { store, things, codes, rotate } = await accounts(9, options);
  const [file, before] = [await dump(store), await codes(store)];
  await rotate([1, 2]);
  await rotate([3, 4, 5]);
  // Record 6 cannot have its code back from a record that is not in the dump, nor 7 its own from 6.
  await things.update(7, { code: 70 });
  await things.update(6, { code: 7 });
  await things.insert({ id: 10, code: 6 });
  expect(await restored(store, file, { overwrite: true })).toMatchObject({
    restored: 7,
    rejected: 2,
  });
  expect(await codes(store)).toEqual([
    ...before.slice(0, 5),
    [6, 7],
    [7, 70],
    [8, 8],
    [9, 9],
    [10, 6],
  ]);
  expect((await store.check()).problems).toEqual([]);
});
