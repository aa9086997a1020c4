import { Index } from 'keywright';
import { until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { startTraffic } from './traffic';
import { byCountry, everything, kinds, rowOf, rows, text, user } from './versions';

async function opened(box, target, options = {}) {
  const store = await box.open([target], options);
  return { store, users: store.repository(target) };
}

const statuses = ({ steps }) =>
  steps.map((step) => `${step.action} ${step.subject} ${step.status}`);

describe.each([
  ['standalone', {}],
  ['cluster', { storage: 'protobuf', partitions: 3 }],
  ['standalone', { buckets: 4 }],
])('on %s with %j', (topology, options: any) => {
  test('old and new classes write while an index is built', async () => {
    const box = await sandbox(topology);
    const policy = { pageSize: 32 };
    const old = await opened(box, user(options), { policy });
    await old.users.insertMany(rows(700));
    const on = [Index(['country', 'email'], { unique: true })];
    const next = await opened(box, user({ ...options, on }, byCountry), {
      policy,
      migrating: true,
    });
    const where = { country: 'CN' };
    await expect(next.users.find({ where })).rejects.toMatchObject({ name: 'UnindexedQueryError' });
    expect((await next.store.check()).problems).toEqual([]);

    const traffic = startTraffic([old.users, next.users], { ids: 800, ttl: !options.buckets });
    const report = await next.store.migrate().finally(traffic.stop);
    expect(statuses(report).sort()).toEqual([
      'build-index country done',
      'build-index country_email done',
    ]);
    await old.users.insert({ ...rowOf(9000), country: 'ZZ' });
    expect(await next.users.count({ where: { country: 'ZZ' } })).toBe(1);
    for (const { id } of await everything(old.users)) await old.users.persist(id);
    expect((await next.store.check()).problems).toEqual([]);
    const all = await everything(next.users);
    expect(await next.users.count({ where })).toBe(
      all.filter((one) => one.country === 'CN').length,
    );
  });

  test('records that break a new unique index are reported, and it stays unbuilt', async () => {
    const box = await sandbox(topology);
    const old = await opened(box, user(options));
    await old.users.insertMany([...rows(20), { ...rowOf(20), score: 3 }]);
    const score = [{ type: 'int', tag: 4 }, Index({ unique: true })];
    const { store, users } = await opened(box, user(options, { ...byCountry, score }), {
      migrating: true,
    });
    const keys = await box.keys();
    for (const dryRun of [true, false]) {
      const report = await store.migrate({ dryRun });
      if (dryRun) expect(await box.keys()).toEqual(keys);
      expect(statuses(report)).toEqual([
        `build-index country ${dryRun ? 'planned' : 'done'}`,
        'build-index score blocked',
      ]);
      expect(report.problems).toMatchObject([{ kind: 'duplicate-value', index: 'score' }]);
      expect([report.problems[0].id, report.problems[0].ownerId].sort()).toEqual([20, 3]);
    }
    await expect(users.findOne({ where: { score: 3 } })).rejects.toMatchObject({
      name: 'UnindexedQueryError',
    });
    expect((await store.check()).problems).toEqual([]);
    await old.users.update(3, { score: 99 });
    expect(statuses(await store.migrate())).toEqual(['build-index score done']);
    expect((await users.findOne({ where: { score: 3 } })).id).toBe(20);
    expect(await store.check()).toEqual({ records: 21, problems: [] });
  });

  test('indexes go only with drop, and then their keys go too', async () => {
    const box = await sandbox(topology);
    const old = await opened(box, user(options));
    await old.users.insertMany(rows(50));
    const { store } = await opened(
      box,
      user(options, { tags: { type: [String], tag: 5 }, email: text(2) }),
    );
    const indexKeys = async () =>
      (await box.keys()).filter((key) => /:(email|tags)(:|$)/.test(key));
    expect(statuses(await store.migrate())).toEqual([
      'drop-index email kept',
      'drop-index tags kept',
    ]);
    expect(await old.users.count({ where: { tags: { has: 't1' } } })).toBe(10);
    const traffic = startTraffic([old.users], { ids: 50 });
    const report = await store.migrate({ drop: true }).finally(traffic.stop);
    expect(statuses(report)).toEqual(['drop-index email done', 'drop-index tags done']);
    await old.users.insert(rowOf(60));
    expect(await indexKeys()).toEqual([]);
    expect((await store.check()).problems).toEqual([]);
  });
});

test('a changed definition is rebuilt, while the older class goes on writing', async () => {
  const box = await sandbox();
  const old = await opened(box, user());
  await old.users.insertMany(rows(30));
  const [target] = kinds.redefine();
  await expect(box.open([target])).rejects.toThrow('another definition');
  const { store, users } = await opened(box, target, { migrating: true });
  await expect(users.findById(1)).rejects.toThrow('store.migrate()');
  expect(statuses(await store.migrate())).toEqual([
    'drop-index email done',
    'build-index email done',
  ]);
  await old.users.insert({ ...rowOf(40), email: 'Big@example.com' });
  expect((await users.findOne({ where: { email: 'BIG@example.com' } })).id).toBe(40);
  await expect(old.store.migrate()).rejects.toThrow('another definition');
  expect(await store.check()).toEqual({ records: 31, problems: [] });
});

test('a record that expires after a build leaves the new index', async () => {
  const box = await sandbox();
  const old = await opened(box, user());
  await old.users.insertMany(rows(6), { ttl: 600 });
  await old.users.expire(3, 0.001);
  const { store, users } = await opened(box, user({}, byCountry));
  await store.migrate();
  expect(await store.check()).toEqual({ records: 5, problems: [] });
  await users.expire(0, 0.001);
  await until(
    'it has expired',
    async () => (await users.count({ where: { country: 'CN' } })) === 0,
  );
  expect(await store.check()).toEqual({ records: 4, problems: [] });
});

test('a value too long to index, or a damaged record, blocks the index', async () => {
  const box = await sandbox();
  const old = await opened(box, user());
  await old.users.insertMany([rowOf(1), { ...rowOf(2), country: 'x'.repeat(5000) }, rowOf(3)]);
  await box.client.hset(old.users.keyOf(3), 'score', 'many');
  const { store } = await opened(box, user({}, byCountry));
  const report = await store.migrate();
  expect(statuses(report)).toEqual(['build-index country blocked']);
  expect(report.problems.map(({ kind, id }) => [kind, id]).sort()).toEqual([
    ['invalid-record', 2],
    ['invalid-record', 3],
  ]);
});

test.each([
  [{ dryrun: true }, 'no option dryrun'],
  [{ drop: 'yes' }, 'boolean'],
  [{ transforms: [{ entity: 'user', version: 0, up() {} }] }, 'whole version'],
  [{ transforms: [{ entity: 'order', version: 1, up() {} }] }, 'no entity'],
  [
    { transforms: [1, 1].map((version) => ({ entity: 'user', version, up() {} })) },
    'two transforms',
  ],
])('refuses the options %j', async (options, message) => {
  const { store } = await opened(await sandbox(), user());
  await expect(store.migrate(options)).rejects.toThrow(message);
});
