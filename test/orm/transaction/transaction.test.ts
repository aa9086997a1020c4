import {
  FORMATS,
  contents,
  defineUser,
  expectClean,
  range,
  refused,
  shop,
} from '../../support/shop';
import { seeded } from '../../support/random';
import { until } from '../../support/servers';
import { sandbox } from '../../support/store';

describe.each([...FORMATS.slice(0, 3), ['partitions', { partitions: 3 }]])('%s', (_, options) => {
  let box, users, others;
  const transact = (body, store = box.store) =>
    store.transaction((tx) => body(tx.repository(box.User)));
  beforeEach(async () => {
    ({ users, others } = box = await shop(options, { policy: { pageSize: 8 } }));
    await users.insertMany([1, 2].map((id) => ({ id, email: `u${id}`, stock: 100 })));
  });

  test('it sees its own writes, and others see them only after the commit', async () => {
    const result = await transact(async (mine) => {
      await mine.insert({ id: 3, email: 'u3' });
      await mine.update(1, { email: 'new' });
      await mine.delete(2);
      const byEmail = (email) => mine.findOne({ where: { email } }).then((user) => user?.id);
      expect(await Promise.all(['u1', 'u2', 'u3', 'new'].map(byEmail))).toEqual([
        undefined,
        undefined,
        3,
        1,
      ]);
      expect([await mine.exists(2), await mine.increment(3, 'score')]).toEqual([false, 1]);
      await refused(mine.insert({ id: 3 }), 'DuplicateKeyError');
      await refused(mine.findOne({ where: { score: 0 } }), 'ValidationError');
      expect([await others.exists(2), await others.exists(3)]).toEqual([true, false]);
      return 'result';
    });
    expect(result).toBe('result');
    expect(await others.findByIds([1, 2, 3])).toMatchObject([{ email: 'new' }, null, { score: 1 }]);
    await expectClean(box.store, 2);
  });

  test.each([
    ['RangeError', () => Promise.reject(new RangeError())],
    ['UniqueViolationError', (mine) => mine.insert({ id: 4, email: 'u2' })],
    ['UniqueViolationError', (mine) => mine.insert({ id: 4, email: 'u3' })],
    ['ValidationError', (mine) => mine.increment(2, 'stock', -101)],
    ['NotFoundError', (mine) => mine.update(7, { score: 1 })],
  ])('a failure writes nothing: %s', async (name, fail) => {
    const before = await contents(box);
    const body = async (mine) => {
      await mine.insert({ id: 3, email: 'u3' });
      await mine.increment(1, 'stock');
      await fail(mine);
    };
    await refused(transact(body), name);
    expect(await contents(box)).toEqual(before);
  });

  test('two records can swap unique values', async () => {
    await transact(async (mine) => {
      await mine.update(1, { email: 'spare' });
      await mine.update(2, { email: 'u1' });
      await mine.update(1, { email: 'u2' });
    });
    expect((await others.findOne({ where: { email: 'u1' } })).id).toBe(2);
    await expectClean(box.store, 2);
  });

  const byEmail = (email) => (mine) => mine.findOne({ where: { email } });
  test.each([
    ['a record', (mine) => mine.findById(1), () => others.update(1, { bio: 'b' })],
    ['a deleted record', (mine) => mine.exists(1), () => others.delete(1)],
    ['a missing id', (mine) => mine.findById(5), () => others.insert({ id: 5 })],
    ['a unique value', byEmail('u1'), () => others.update(1, { email: 'x' })],
    ['a missing unique value', byEmail('x'), () => others.insert({ id: 5, email: 'x' })],
  ])('it runs again when its read of %s no longer holds', async (_, read, interfere) => {
    const seen = [];
    await transact(async (mine) => {
      if (seen.push(await read(mine)) === 1) await interfere();
      await mine.increment(2, 'score');
    });
    expect(seen.slice(1)).toEqual([await read(users)]);
    expect(seen[0]).not.toEqual(seen[1]);
    expect((await users.findById(2)).score).toBe(1);
  });

  test('an entity from outside is saved once, also when the function runs again', async () => {
    const user = Object.assign(await users.findById(1), { note: 'n' });
    let runs = 0;
    await transact(async (mine) => {
      await mine.findById(2);
      await mine.save(user);
      if (++runs === 1) await others.increment(2, 'score');
    });
    await users.save(Object.assign(user, { note: 'm', bio: 'b' }));
    expect([runs, await others.findById(1)]).toEqual([2, user]);
  });

  test('endless conflicts end in a ConflictError', async () => {
    const store = await box.open([box.User], { policy: { maxAttempts: 3 } });
    const body = async (mine) => {
      await mine.update(1, { note: 'n' });
      await others.increment(1, 'score');
    };
    await refused(transact(body, store), 'ConflictError');
    expect(await users.findById(1)).toMatchObject({ score: 3, note: undefined });
  });

  test('its repository is refused after the end', async () => {
    const { mine } = await transact((one) => ({ mine: one }));
    await refused(mine.insert({ id: 3 }), 'ValidationError');
  });

  test('concurrent transfers keep the total, as every reading transaction sees', async () => {
    const random = seeded(5);
    await users.insertMany([0, 3].map((id) => ({ id, stock: 100 })));
    const total = async (mine) =>
      (await inTurn(range(4), (id) => mine.findById(id))).reduce((sum, one) => sum + one.stock, 0);
    const transfer = (from, to) => async (mine) => {
      await mine.increment(from, 'stock', -2);
      await mine.increment(to, 'stock', 2);
      return 400;
    };
    const bodies = range(50).map((i) => (i % 5 ? transfer(random.int(4), random.int(4)) : total));
    const totals = bodies.map((body) => transact(body, random.pick([box.store, box.other])));
    expect([...(await Promise.all(totals)), await total(users)]).toEqual(Array(51).fill(400));
  });
});

async function inTurn(items, call) {
  const results = [];
  for (const item of items) results.push(await call(item));
  return results;
}

test('it runs again when a record that it read expires', async () => {
  const { users, others, store, User } = await shop();
  await users.insert({ id: 1 }, { ttl: 0.3 });
  await store.transaction(async (tx) => {
    if (await tx.repository(User).exists(1)) await tx.repository(User).insert({ id: 2 });
    await until('the record has expired', async () => !(await others.exists(1)));
  });
  expect(await users.count()).toBe(0);
});

test.each([
  ['standalone', {}, undefined],
  ['cluster', { group: 'sales' }, undefined],
  ['cluster', {}, /group/],
  ['cluster', { partitions: 4 }, /partitions/],
])('across entities on %s with %j', async (topology, options, fix) => {
  const classes = ['order', 'line'].map((name) => defineUser(options, Number, name));
  const store = await (await sandbox(topology)).open(classes);
  const done = store.transaction(async (tx) => {
    for (const one of classes) {
      for (const id of range(6)) await tx.repository(one).insert({ id, email: `u${id}` });
    }
  });
  await (fix ? refused(done, 'CrossSlotError', { message: expect.stringMatching(fix) }) : done);
  await expectClean(store, fix ? 0 : 12);
});

test.each([
  ['records', {}, 1001, {}],
  ['index entries', {}, 6, { tags: range(4000).map(String) }],
  ['bytes', {}, 5, { bio: 'x'.repeat(7 * 2 ** 20) }],
  ['records, by policy', { maxTransactionRecords: 2 }, 3, {}],
  ['index entries, by policy', { maxTransactionIndexEntries: 10 }, 3, {}],
  ['bytes, by policy', { maxTransactionBytes: 1000 }, 2, { bio: 'x'.repeat(600) }],
])('too many %s are a LimitError, with nothing written', async (_, policy, count, data) => {
  const { store, users, User } = await shop({}, { policy });
  const done = store.transaction((tx) =>
    Promise.all(range(count).map((id) => tx.repository(User).insert({ id, ...data }))),
  );
  await refused(done, 'LimitError');
  expect(await users.count()).toBe(0);
});

test('insertMany past the limit of records is a LimitError too', async () => {
  const { store, User } = await shop({}, { policy: { maxTransactionRecords: 2 } });
  const rows = range(3).map((id) => ({ id }));
  await refused(
    store.transaction((tx) => tx.repository(User).insertMany(rows)),
    'LimitError',
  );
});

test.each([undefined, 16])('1,000 records commit together, in pages of %s', async (pageSize) => {
  const { store, User } = await shop({}, { policy: { pageSize } });
  const rows = range(1000).map((id) => ({ id, email: `u${id}` }));
  await store.transaction((tx) => tx.repository(User).insertMany(rows));
  await expectClean(store, 1000);
});
