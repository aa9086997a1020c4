import { FORMATS, contents, expectClean, ids, range, refused, shop } from '../../support/shop';

describe.each(FORMATS)('%s', (_, options) => {
  let box, users, others;
  const either = (i) => (i % 2 ? users : others);
  const copies = () => Promise.all([users.findById(1), others.findById(1)]);
  beforeEach(async () => {
    ({ users, others } = box = await shop(options));
    await users.insert({ id: 1, email: 'a', stock: 5, note: 'old', contact: { mail: 'm' } });
  });

  test('saves of different fields both stay, and a record keeps its own unique value', async () => {
    const [mine, theirs] = await copies();
    Object.assign(mine, { score: 1 });
    Object.assign(theirs, { country: 'DE' });
    await Promise.all([users.save(mine), others.save(theirs)]);
    await users.save(mine);
    await users.update(1, { email: 'a' });
    expect(await users.findById(1)).toMatchObject({ email: 'a', score: 1, country: 'DE' });
    await expectClean(box.store, 1);
  });

  test('of two saves that subtract one, one is a conflict', async () => {
    const [mine, theirs] = await copies();
    mine.stock--;
    theirs.stock--;
    const outcomes = await Promise.allSettled([users.save(mine), others.save(theirs)]);
    expect(outcomes.flatMap((one: any) => one.reason?.name ?? [])).toEqual(['ConflictError']);
    expect((await users.findById(1)).stock).toBe(4);
  });

  test('of 50 inserts with one unique value, 49 leave nothing behind', async () => {
    const outcomes = await Promise.allSettled(
      range(50).map((i) => either(i).insert({ id: 10 + i, email: 'b', tags: ['t'] })),
    );
    expect(outcomes.flatMap((one: any) => one.reason?.name ?? [])).toEqual(
      Array(49).fill('UniqueViolationError'),
    );
    expect(await users.count({ where: { tags: { has: 't' } } })).toBe(1);
    await expectClean(box.store, 2);
  });

  test('a copy saved after a delete revives nothing', async () => {
    const [changed, unchanged] = [await users.findById(1), await users.findById(1)];
    await others.delete(1);
    await refused(users.save(Object.assign(changed, { bio: 'b' })), 'NotFoundError');
    await refused(users.save(unchanged), 'NotFoundError');
    expect(Object.keys(await contents(box)).filter((key) => !key.includes(':idx:'))).toEqual([]);
  });

  test('a reader during a replace sees the old record or the new one', async () => {
    const versions = [
      { id: 2, country: 'CN', score: 1, note: 'n' },
      { id: 2, country: 'DE', score: 2, bio: 'b' },
    ];
    await users.replace(versions[0]);
    for (const i of range(40)) {
      const [, seen] = await Promise.all([users.replace(versions[i % 2]), others.findById(2)]);
      expect(versions).toContainEqual(seen);
    }
  });

  test('a patched field is found under its new value only', async () => {
    const found = () =>
      Promise.all(
        ['old', 'new', null].map(async (note) => ids(await users.find({ where: { note } }))),
      );
    await others.update(1, { note: 'new' });
    expect(await found()).toEqual([[], [1], []]);
    await others.update(1, { note: null });
    expect(await found()).toEqual([[], [], [1]]);
  });

  test('an index key replaced with a string fails the write and keeps the record', async () => {
    const before = await users.findById(1);
    const pages = (await box.keys()).filter((key) => key.includes(':idx:note'));
    expect(pages).not.toEqual([]);
    for (const key of pages) await box.client.set(key, 'damage');
    await refused(users.update(1, { note: 'new', score: 3 }), 'CorruptRecordError');
    expect(await others.findById(1)).toEqual(before);
    expect(await others.count({ where: { score: 3 } })).toBe(0);
  });

  test('100 callers in four stores update one record, and none is lost', async () => {
    const { User } = box;
    const stores = [box.store, box.other, await box.open([User]), await box.open([User])];
    const ways = [
      (store) => store.repository(User).increment(1, 'score'),
      (store) => store.repository(User).update(1, (user) => void user.score++),
      (store) => store.repository(User).update(1, async (user) => void (user.score += await 1)),
      (store) => store.transaction((tx) => tx.repository(User).increment(1, 'score')),
    ];
    await Promise.all(range(100).map((i) => ways[i % 4](stores[(i >> 2) % 4])));
    expect(ids(await users.find({ where: { score: 100 } }))).toEqual([1]);
    const values = await Promise.all(range(100).map((i) => either(i).increment(1, 'score')));
    expect(values.sort((a, b) => a - b)).toEqual(range(100).map((i) => 101 + i));
    await expectClean(box.store, 1);
  });

  test('writes to one record from one store apply in the order of the calls', async () => {
    const results = await Promise.all([
      users.insert({ id: 2 }),
      users.update(2, { score: 3 }),
      users.increment(2, 'score'),
      users.delete(2),
      users.insert({ id: 2, score: 9 }),
    ]);
    expect(results.slice(2, 4)).toEqual([4, true]);
    expect((await others.findById(2)).score).toBe(9);
  });

  test('close finishes pending writes, and refuses later ones', async () => {
    const pending: any[] = range(200).map((i) => users.insert({ id: 10 + i }));
    pending.push(users.insertMany(range(600).map((i) => ({ id: 1000 + i }))));
    pending.push(box.store.transaction((tx) => tx.repository(box.User).delete(1)));
    await box.store.close();
    expect(await others.count()).toBe(800);
    await Promise.all(pending);
    await refused(users.insert({ id: 5 }), 'ConnectionError');
  });
});
