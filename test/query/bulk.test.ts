import { FORMATS, expectClean, range, refused, shop } from '../support/shop';

const COUNT = 700;

describe.each([...FORMATS.slice(0, 3), ['partitions', { partitions: 3 }]])('%s', (_, options) => {
  let box, users, others;
  beforeEach(async () => {
    ({ users, others } = box = await shop(options, { policy: { pageSize: 100 } }));
    await users.insertMany(range(COUNT).map((id) => ({ id, score: id, note: 'a' })));
  });

  test('an empty where is refused, and deleteAll removes every record', async () => {
    for (const filter of [undefined, {}, { where: {} }, { where: { OR: [{}] } }, { scan: true }]) {
      await refused(users.deleteMany(filter), 'ValidationError');
      await refused(users.updateMany(filter, { score: 1 }), 'ValidationError');
    }
    await refused(users.deleteMany({ where: { bio: null } }), 'UnindexedQueryError');
    await refused(users.deleteMany({ where: { note: 'a' }, limit: 1 }), 'ValidationError');
    await refused(users.updateMany({ where: { note: 'none' } }, { typo: 1 }), 'ValidationError');
    expect(await users.deleteMany({ where: { score: { in: [] } } })).toBe(0);
    expect(await users.deleteMany({ where: { score: { lt: 100 } } })).toBe(100);
    expect(await users.deleteAll()).toBe(COUNT - 100);
    await expectClean(box.store, 0);
  });

  test.each([
    [{ score: { gte: 0 } }, { score: 10_000 }],
    [{ country: 'CN' }, { score: 10_000 }],
    [{ OR: [{ note: 'a' }, { note: 'b' }] }, { note: 'b' }],
  ])('%j counts each record once when %j moves it ahead', async (where, patch) => {
    expect(await users.updateMany({ where }, patch)).toBe(COUNT);
    expect(await users.count({ where: patch })).toBe(COUNT);
  });

  test('a record that stops matching meanwhile is left alone', async () => {
    const leave = (id) =>
      others.update(id, { note: 'b' }).then(
        () => 1,
        () => 0,
      );
    const [deleted, ...left] = await Promise.all([
      users.deleteMany({ where: { note: 'a' } }),
      ...range(COUNT / 2).map((i) => leave(i * 2)),
    ]);
    const kept = left.filter(Boolean).length;
    expect([deleted, await users.count({ where: { note: 'b' } })]).toEqual([COUNT - kept, kept]);
    await expectClean(box.store, kept);
  });
});
