import { UNSET } from 'keywright';
import { Contact, FORMATS, contents, expectClean, ids, refused, shop } from '../../support/shop';

const LISI = { id: 9, email: 'lisi@163.com', country: 'CN', score: 5 };

describe.each(FORMATS)('%s', (_, options) => {
  let box, users, others, User;
  beforeEach(async () => {
    ({ users, others, User } = box = await shop(options));
    await users.insert(LISI);
  });

  test('insert gives an instance with defaults, and leaves its input alone', async () => {
    const data = Object.freeze({ id: 1, contact: Object.freeze({ mail: 'a' }) });
    for (const user of [await users.insert(data), await others.findById(1)]) {
      expect(user).toEqual({ id: 1, country: 'CN', score: 0, contact: { mail: 'a' } });
      expect(user).toBeInstanceOf(User);
      expect(user.contact).toBeInstanceOf(Contact);
    }
  });

  test('a refused write changes nothing', async () => {
    await users.insert({ id: 1, email: 'a', stock: 1 });
    const before = await contents(box);
    const clash = { index: 'email', ownerId: 9 };
    await refused(others.insert({ id: 9, email: 'new' }), 'DuplicateKeyError', { id: 9 });
    await refused(others.insert(LISI), 'DuplicateKeyError');
    await refused(others.insert({ id: 2, email: LISI.email }), 'UniqueViolationError', clash);
    await refused(others.replace({ id: 1, email: LISI.email }), 'UniqueViolationError', clash);
    await refused(others.update(1, { email: LISI.email, score: 7 }), 'UniqueViolationError', clash);
    await refused(others.insert({ id: 2, typo: 1 }), 'ValidationError');
    await refused(others.insert({ email: 'b' }), 'ValidationError');
    for (const patch of [{ typo: 1 }, { id: 2 }, { country: UNSET }, { country: null }, null]) {
      await refused(others.update(1, patch), 'ValidationError');
    }
    await refused(others.increment(1, 'stock', -2), 'ValidationError', { field: 'stock' });
    await refused(others.increment(1, 'stock', 0.5), 'ValidationError');
    await refused(others.increment(1, 'country'), 'ValidationError');
    await refused(others.update(2, { score: 1 }), 'NotFoundError');
    await refused(others.update(2, jest.fn()), 'NotFoundError');
    await refused(others.increment(2, 'score'), 'NotFoundError');
    const giveUp = (user) => {
      user.score = 3;
      throw new RangeError();
    };
    await refused(others.update(1, giveUp), 'RangeError');
    expect(await contents(box)).toEqual(before);
  });

  test('insertMany is atomic per row, and lists each outcome', async () => {
    expect(ids(await users.insertMany([{ id: 2 }, { id: 1 }]))).toEqual([2, 1]);
    expect(await users.insertMany([])).toEqual([]);
    const rows = [{ id: 3 }, { id: 9 }, { id: 4, email: LISI.email }, { id: 'x' }, { id: 5 }];
    const { outcomes } = await refused(users.insertMany(rows), 'InsertManyError');
    expect(outcomes.map(({ value, reason }) => value?.id ?? reason.name)).toEqual([
      3,
      'DuplicateKeyError',
      'UniqueViolationError',
      'ValidationError',
      5,
    ]);
    await expectClean(box.store, 5);
  });

  test('of two rows of insertMany with one unique value, the first is stored', async () => {
    const rows = [{ id: 3, email: 'a' }, { id: 9 }, { id: 4, email: 'a' }];
    await refused(users.insertMany(rows), 'InsertManyError');
    expect((await users.findOne({ where: { email: 'a' } })).id).toBe(3);
  });

  test('findOrInsert creates once, however many race', async () => {
    const results = await Promise.all(
      [20, 21, 22, 23, 24, 25].map((id) =>
        (id % 2 ? users : others).findOrInsert({ where: { email: 'a' } }, { id, email: 'a' }),
      ),
    );
    expect(results.filter(({ created }) => created)).toHaveLength(1);
    expect(new Set(results.map(({ entity }) => entity.id)).size).toBe(1);
    await refused(users.findOrInsert({ where: { score: 1 } }, { id: 1 }), 'ValidationError');
    const mismatch = users.findOrInsert({ where: { email: 'b' } }, { id: 1, email: 'c' });
    await refused(mismatch, 'ValidationError');
    await refused(users.findOrInsert({ where: { email: 'b' } }, { id: 9 }), 'DuplicateKeyError');
  });

  test('replace inserts or replaces, and refuses a partial entity', async () => {
    await users.replace({ id: 9, note: 'n' });
    await users.replace({ id: 1, email: LISI.email });
    expect(await others.findById(9)).toEqual({ id: 9, country: 'CN', score: 0, note: 'n' });
    await refused(users.replace(await users.findById(9, { select: ['score'] })), 'ValidationError');
    await expectClean(box.store, 2);
  });

  test('save inserts a new instance, follows changes in place, and refuses a copy', async () => {
    const user = Object.assign(new User(), { id: 1, tags: ['a'], contact: { mail: 'm' } });
    expect(await users.save(user)).toBe(user);
    user.tags.push('b');
    user.contact.phone = '1';
    await users.save(user);
    expect(await others.findOne({ where: { tags: { has: 'b' } } })).toEqual(user);
    delete user.tags;
    await users.save(user);
    expect((await others.findById(1)).tags).toBeUndefined();
    await refused(users.save({ ...user }), 'ValidationError');
    await refused(users.save(Object.assign(new User(), { id: 9 })), 'DuplicateKeyError');
    await refused(users.save(Object.assign(user, { id: 2 })), 'ValidationError');
    await expectClean(box.store, 2);
  });

  test('a patch skips undefined, removes UNSET, replaces objects and follows dots', async () => {
    await users.update(9, { contact: { mail: 'a', phone: '1' }, tags: ['a', 'b'], note: 'n' });
    const dotted = await users.update(9, { 'contact.mail': 'b', note: undefined, email: UNSET });
    expect(dotted).toEqual(await others.findById(9));
    expect(dotted).toMatchObject({ contact: { mail: 'b', phone: '1' }, note: 'n' });
    expect(dotted.email).toBeUndefined();
    await users.update(9, { contact: { mail: 'c' }, tags: ['c'] });
    const { contact, tags } = await others.findById(9);
    expect([contact, tags]).toEqual([{ mail: 'c' }, ['c']]);
    await expectClean(box.store, 1);
  });

  test('an update function runs again on a conflict', async () => {
    const seen = [];
    const user = await users.update(9, async (loaded) => {
      if (seen.push(loaded.score) === 1) await others.update(9, { score: 50 });
      loaded.score += 1;
    });
    expect([seen, user.score]).toEqual([[5, 50], 51]);
  });

  test('an update function may await a write to its own record without hanging', async () => {
    let runs = 0;
    const user = await users.update(9, async (loaded) => {
      if (++runs === 1) await users.update(9, { note: 'inner' });
      loaded.score += 1;
    });
    expect(user).toMatchObject({ note: 'inner', score: 6 });
  }, 5000);

  test('increment gives the new value, and indexes follow', async () => {
    expect([await users.increment(9, 'score'), await others.increment(9, 'score', -8.5)]).toEqual([
      6, -2.5,
    ]);
    expect(ids(await users.find({ where: { country: 'CN', score: { lt: 0 } } }))).toEqual([9]);
    await users.update(9, { big: 2n ** 63n - 2n });
    expect(await users.increment(9, 'big')).toBe(2n ** 63n - 1n);
    await refused(users.increment(9, 'big'), 'ValidationError');
  });

  test('delete says whether it removed a record, and leaves no data', async () => {
    expect([await others.delete(9), await others.delete(9)]).toEqual([true, false]);
    expect((await box.keys()).filter((key) => !/:(meta|idx):/.test(key))).toEqual([]);
    await expectClean(box.store, 0);
  });

  test('reads tell a hit from a miss', async () => {
    expect(await users.findByIds([1, 9, '9', 2])).toEqual([null, LISI, LISI, null]);
    expect(await users.findByIds([])).toEqual([]);
    expect([await users.findById(1), await users.findOne({ where: { email: 'x' } })]).toEqual([
      null,
      null,
    ]);
    expect([await users.exists(1), await users.exists(9)]).toEqual([false, true]);
    expect(await users.findByIdOrFail('9')).toEqual(LISI);
    expect(await users.findOneOrFail({ where: { email: LISI.email } })).toEqual(LISI);
    await refused(users.findByIdOrFail(1), 'NotFoundError', { id: 1 });
    await refused(users.findOneOrFail({ where: { score: 1 } }), 'NotFoundError');
    for (const id of ['9x', '', ' 9', 1.5, NaN, undefined, null, {}, [9]]) {
      await refused(users.findById(id), 'ValidationError');
    }
    expect(await box.client.exists(users.keyOf(9))).toBe(1);
  });

  test('select gives the id and the named fields, with no defaults for the rest', async () => {
    const select = ['email'];
    const partial = { id: 9, email: LISI.email };
    const query = { where: { score: 5 }, orderBy: { score: 'desc' }, select };
    expect(await users.findById(9, { select })).toEqual(partial);
    expect(await users.findByIds([9], { select })).toEqual([partial]);
    expect(await users.find(query)).toEqual([partial]);
    expect(await users.findById(9, { select: ['note'] })).toEqual({ id: 9 });
    await refused(users.findById(9, { select: ['typo'] }), 'ValidationError');
    await users.save(Object.assign(await users.findOne(query), { email: 'new' }));
    expect(await others.findById(9)).toEqual({ ...LISI, email: 'new' });
  });
});
