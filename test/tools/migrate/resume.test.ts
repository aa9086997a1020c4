import path from 'node:path';
import { runChild } from '../../support/child';
import { sandbox } from '../../support/store';
import { addOne, everything, kinds, rowOf, rows, user } from './versions';

const COUNT = 1100;

async function filled(topology) {
  const box = await sandbox(topology);
  const Old = user();
  const old = (await box.open([Old])).repository(Old) as any;
  await old.insertMany(rows(COUNT));
  return { box, old, Old, before: await everything(old) };
}

async function kill(topology, box, kind, step) {
  const args = [topology, box.prefix, kind, step];
  const { signal, stderr } = await runChild(path.join(__dirname, 'migrator.ts'), { args });
  expect([signal, stderr]).toEqual(['SIGKILL', '']);
}

async function expectMigrated(box, store, target, options, before) {
  const added = options.transforms ? 1 : 0;
  expect(await everything(store.repository(target))).toEqual(
    before.map((one) => ({ ...one, score: one.score + added })),
  );
  expect(await store.check()).toEqual({ records: COUNT, problems: [] });
  expect((await box.keys()).filter((key) => /meta:(next:(?!meta:epoch)|build)/.test(key))).toEqual(
    [],
  );
  expect(await store.migrate(options)).toEqual({ steps: [], problems: [] });
}

test.each([
  ['build', 'build', 'standalone'],
  ['drop', 'drop', 'cluster'],
  ['redefine', 'drop', 'standalone'],
  ['transform', 'copy', 'standalone'],
  ['transform', 'install', 'standalone'],
  ['convert', 'copy', 'cluster'],
  ['convert', 'clear', 'cluster'],
  ['convert', 'install', 'cluster'],
])('%s, killed during %s on %s, resumes', async (kind, step, topology) => {
  const { box, old, before } = await filled(topology);
  await kill(topology, box, kind, step);
  if (['transform', 'convert'].includes(kind)) {
    await expect(old.insert(rowOf(5000))).rejects.toThrow('user is paused');
    if (step === 'copy') expect(await old.count()).toBe(COUNT);
    else await expect(old.count()).rejects.toThrow('user is paused');
  }
  const [target, options] = kinds[kind]();
  const store = await box.open([target], { migrating: true });
  const told: any[] = [];
  const report = await store.migrate({ ...options, onProgress: (progress) => told.push(progress) });
  expect(report.problems).toEqual([]);
  if (kind === 'build') expect(told[0]).toEqual({ entity: 'user', step, done: 1000, total: COUNT });
  await expectMigrated(box, store, target, options, before);
});

test('a conversion that was killed while it copied can be given up, and no other can start', async () => {
  const { box, old, Old, before } = await filled('standalone');
  await kill('standalone', box, 'convert', 'copy');
  const store = await box.open([Old]);
  const inTransaction = store.transaction((tx) => tx.repository(Old).delete(1 as never));
  await expect(inTransaction).rejects.toThrow('user is paused');
  const other = await box.open([user({ schemaVersion: 1 })], { migrating: true });
  await expect(other.migrate({ transforms: [addOne] })).rejects.toThrow('abort: true');
  expect((await store.migrate({ abort: true })).steps).toMatchObject([
    { action: 'abort', status: 'done' },
  ]);
  await expectMigrated(box, store, Old, {}, before);
  await old.insert(rowOf(5000));
});

test.each(Object.keys(kinds))('two runs of %s at once do it once', async (kind) => {
  const { box, before } = await filled('cluster');
  const [target, options] = kinds[kind]();
  const stores = await Promise.all([1, 2].map(() => box.open([target], { migrating: true })));
  const reports = await Promise.all(stores.map((store) => store.migrate(options)));
  expect(reports.flatMap((report) => report.problems)).toEqual([]);
  await expectMigrated(box, stores[1], target, options, before);
});
