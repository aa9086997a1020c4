import { Index } from 'keywright';
import { family } from '../../orm/relations/family';
import { define } from '../../schema/define';
import { startRedis } from '../../support/servers';
import { expectDeclared, indexedUser, item, plainUser, range, toCents, user, world } from './world';

let server, box;
beforeAll(async () => (server = await startRedis()));
afterAll(() => server.stop());
beforeEach(() => void (box = world([server])));

const taken = { name: 'UniqueViolationError' };
const needsMigration = { name: 'SchemaError', message: expect.stringContaining('at version 0') };

/** Each is called at the moment to go back to, and gives the reset. */
const RESETS = {
  'a restart from a snapshot': async () => {
    await server.call('SAVE');
    return () => server.restart();
  },
  'an empty restart': async () => async () => {
    await server.call('FLUSHALL');
    await server.call('SAVE');
    await server.restart();
  },
  FLUSHALL: async () => () => server.call('FLUSHALL'),
};

/** Stores an entry as release 0.1.0 does: with a new epoch, and the other members copied. */
async function publishAsRelease010(change) {
  const entry = await box.entry();
  const epoch = Math.max(entry.epoch + 1, Date.now());
  const next = { ...entry, schema: { ...entry.schema, ...change }, epoch };
  await box.client.set(`${box.prefix}:{user}:meta:schema`, JSON.stringify(next));
  await box.client.set(`${box.prefix}:{user}:meta:epoch`, epoch);
}

describe.each(Object.keys(RESETS))('after %s', (kind) => {
  const survivors = kind.includes('snapshot') ? 3 : 0;

  test.each([
    ['the class with the indexes', async () => {}],
    ['an older class', ({ old }) => old.records.count()],
    ['a new store of an older class', () => box.open(plainUser())],
    ['a new store of the same class', () => box.open(indexedUser())],
    [
      'every store at once',
      (all) => Promise.all([all.old, all.next].map((one) => one.records.count())),
    ],
  ])('what a class declares holds, if %s comes first', async (_, touch) => {
    const old = await box.open(plainUser());
    await old.records.insertMany(range(3).map(user));
    const reset = await RESETS[kind]();
    const next = await box.open(indexedUser());
    await next.store.migrate();
    expect(box.resets).toEqual([]);
    await reset();
    await touch({ old, next });

    await next.records.insert(user(4));
    expect(await box.states()).toEqual({ email: 'ready', city: 'ready' });
    expect(await next.records.count({ where: { city: 'Oslo' } })).toBe(survivors + 1);
    const email = survivors ? 'u1' : 'u4';
    for (const { records } of [next, old]) {
      await expect(records.insert({ id: 5, email })).rejects.toMatchObject(taken);
    }
    await expectDeclared(next);
    expect(await box.names()).toEqual(['user']);
    expect(box.resets).toEqual(['user', 'user']);
  });

  test.each(['parent', 'child'])('delete rules hold for all once a %s is written', async (end) => {
    const lone = () => define({ label: { type: String, optional: true } }, { name: 'parent' });
    const plain = await box.open([lone()]);
    await plain.records.insert({ id: 1 });
    const reset = await RESETS[kind]();
    const classes = family('restrict');
    const { store, records: parents } = await box.open(classes);
    const children = store.repository(classes[1]);
    await reset();
    const fresh = await box.open(lone());
    await fresh.records.upsert({ id: 1 });
    await (end === 'parent' ? parents.insert({ id: 2 }) : children.insert({ id: 1, parentId: 1 }));
    expect((await box.entry('parent')).schema.referencedBy).toEqual(['child']);
    expect((await box.entry('child')).schema.relations).toMatchObject([{ onDelete: 'restrict' }]);
    await children.upsert({ id: 1, parentId: 1 });
    await expect(fresh.records.delete(1)).rejects.toMatchObject({ name: 'ConflictError' });
    expect((await store.check()).problems).toEqual([]);
  });

  test.each([
    ['the store that dropped it', false],
    ['a store that missed the drop', true],
  ])('a dropped index stays dropped, if %s comes first', async (_, staleFirst) => {
    const stale = await box.open(indexedUser());
    await stale.records.insertMany(range(3).map(user));
    const reset = await RESETS[kind]();
    const dropper = await box.open(plainUser());
    await dropper.store.migrate({ drop: true });
    await reset();
    if (staleFirst) await stale.records.count();
    await dropper.records.insertMany([4, 5].map((id) => ({ id, email: 'u1' })));
    await stale.records.insert({ id: 6, email: 'u1' });
    expect(await box.states()).toEqual({});
    expect(await box.client.keys(`${box.prefix}:{user}:*email*`)).toEqual([]);
    expect((await stale.store.check()).problems).toEqual([]);
  });
});

describe('schemaVersion', () => {
  async function migrated(prices, kind) {
    const old = await box.open(item());
    await old.records.insertMany(prices.map((price, at) => ({ id: at + 1, price })));
    const reset = await RESETS[kind]();
    const next = await box.open(item(1), { migrating: true });
    await next.store.migrate({ transforms: [toCents] });
    return { old, next, reset };
  }

  async function priceAtNextStart(id) {
    const { store, records } = await box.open(item(1), { migrating: true });
    await store.migrate({ transforms: [toCents] });
    return (await records.findById(id)).price;
  }

  describe.each(Object.keys(RESETS))('with no records left by %s', (kind) => {
    test.each([
      ['the newer class', async () => {}],
      ['the older class', (old) => old.records.count()],
      ['a new store of the older class', () => box.open(item())],
    ])('is restored if %s comes first', async (_, touch) => {
      const { old, next, reset } = await migrated([], kind);
      await reset();
      await touch(old);
      await next.records.insert({ id: 1, price: 1999 });
      await expect(old.records.insert({ id: 2, price: 5 })).rejects.toThrow('transform 1');
      expect(await priceAtNextStart(1)).toBe(1999);
    });
  });

  test('records from before the transform wait for a migration', async () => {
    const { next, reset } = await migrated([19.99], 'a restart from a snapshot');
    await reset();
    await expect(next.records.insert({ id: 2, price: 5 })).rejects.toMatchObject(needsMigration);
    await expect(next.records.count()).rejects.toMatchObject(needsMigration);
    await next.store.migrate({ transforms: [toCents] });
    expect(await next.records.findById(1)).toEqual({ id: 1, price: 1999 });
    expect(await priceAtNextStart(1)).toBe(1999);
    expect(box.resets).toEqual(['item']);
  });

  test('each price is in cents once, however the two classes race on an empty server', async () => {
    for (let round = 0; round < 15; round++) {
      box = world([server]);
      const { old, next, reset } = await migrated([], 'FLUSHALL');
      await reset();
      await old.records.count();
      const delayed = async () => {
        for (let trip = 0; trip < round; trip++) await box.client.ping();
        await old.records.insert({ id: 1, price: 19.99 });
      };
      const writes = [delayed(), next.records.insert({ id: 2, price: 1999 })];
      const states = (await Promise.allSettled(writes)).map(({ status }) => status);
      expect(states.toSorted()).toEqual(['fulfilled', 'rejected']);
      expect(await priceAtNextStart(states.indexOf('fulfilled') + 1)).toBe(1999);
    }
  });
});

test('a lost change of storage can be made again by the store that made it', async () => {
  const fields = { email: [{ type: String, tag: 2 }, Index({ unique: true })] };
  const old = await box.open(define(fields, { name: 'user' }));
  await old.records.insert({ id: 1, email: 'a' });
  const goBack = await box.snapshot();
  const packed = define(fields, { name: 'user', storage: 'protobuf' });
  const { store, records } = await box.open(packed, { migrating: true });
  await store.migrate();
  await goBack();
  await expect(records.findById(1)).rejects.toThrow('changed its storage');
  await store.migrate();
  expect(await records.findOne({ where: { email: 'a' } })).toEqual({ id: 1, email: 'a' });
});

test('an index that was redefined gets its newer definition again', async () => {
  const withEmail = (options) =>
    define({ email: [{ type: String }, Index({ unique: true, ...options })] }, { name: 'user' });
  const old = await box.open(withEmail({}));
  await old.records.insert({ id: 1, email: 'Ann' });
  const goBack = await box.snapshot();
  const next = await box.open(withEmail({ caseInsensitive: true }), { migrating: true });
  await next.store.migrate();
  await goBack();
  await expect(next.records.insert({ id: 2, email: 'ANN' })).rejects.toMatchObject(taken);
  expect(await box.states()).toEqual({ email: 'ready' });
  expect((await next.store.check()).problems).toEqual([]);
});

test('an index that was not built before the reset is not built by it', async () => {
  const old = await box.open(plainUser());
  await old.records.insert(user(1));
  const goBack = await box.snapshot();
  const next = await box.open(indexedUser());
  await goBack();
  await next.records.insert(user(2));
  expect(await box.states()).toEqual({ email: 'ready', city: 'building' });
});

test('duplicates that were written meanwhile are named, and none is added', async () => {
  const next = await box.open(indexedUser());
  await server.call('FLUSHALL');
  const old = await box.open(plainUser());
  await old.records.insertMany([user(1), { ...user(2), email: 'u1' }, user(3)]);
  for (const { records } of [next, old]) {
    await expect(records.insert({ id: 4, email: 'u1' })).rejects.toMatchObject({
      ...taken,
      message: expect.stringMatching(/(1 and 2|2 and 1); change or delete one.*store\.migrate/),
    });
    await expect(records.insert({ id: 4, email: 'u3' })).rejects.toMatchObject(taken);
  }
  await next.records.insert(user(4));
  expect(await box.states()).toEqual({ email: 'building', city: 'ready' });
  await next.records.update(2, { email: 'u2' });
  await next.store.migrate();
  expect(await next.records.findOne({ where: { email: 'u2' } })).toMatchObject({ id: 2 });
  await expectDeclared(next);
});

test('writes and transactions that meet a reset together all wait for the indexes', async () => {
  const old = await box.open(plainUser());
  await old.records.insertMany(range(1200).map(user));
  const goBack = await box.snapshot();
  const stores = [await box.open(indexedUser()), await box.open(indexedUser())];
  await goBack();
  const writes = range(40).map((n) => {
    const { store, records } = stores[n % 2];
    const insert = () => records.insert({ id: 2000 + n, email: `u${n * 30}` });
    return (n % 4 < 2 ? insert() : store.transaction(insert)).catch((error) => error.name);
  });
  expect(new Set(await Promise.all(writes))).toEqual(new Set([taken.name]));
  expect(await stores[0].store.check()).toMatchObject({ records: 1200, problems: [] });
});

test('a store that opens after the reset adds a dropped index again', async () => {
  await box.open(indexedUser());
  const dropper = await box.open(plainUser());
  await dropper.store.migrate({ drop: true });
  await server.call('FLUSHALL');
  const fresh = await box.open(indexedUser());
  await dropper.records.insert(user(1));
  await expectDeclared(fresh);
});

test.each([
  ['this release', async () => (await box.open(plainUser())).store.migrate({ drop: true })],
  ['release 0.1.0', () => publishAsRelease010({ indexes: [] })],
])('a drop by %s is no reset, nor is a restart that loses nothing', async (_, drop) => {
  const { records } = await box.open(indexedUser());
  await drop();
  await server.call('SAVE');
  await server.restart();
  await records.insertMany([1, 2].map((id) => ({ id, email: 'same' })));
  expect(box.resets).toEqual([]);
  await server.call('FLUSHALL');
  await records.insertMany([1, 2].map((id) => ({ id, email: 'same' })));
  expect(await box.states()).toEqual({});
});

test('a store that slept through more changes than the history holds sees no reset', async () => {
  const { records } = await box.open(indexedUser());
  await (await box.open(plainUser())).store.migrate({ drop: true });
  for (const max of range(40, 100))
    await (await box.open(plainUser({ events: { max } }))).store.close();
  await records.insertMany([1, 2].map((id) => ({ id, email: 'same' })));
  expect(box.resets).toEqual([]);
});

test('a schema that release 0.1.0 changed after the reset is restored too', async () => {
  await (await box.open(plainUser())).records.insert(user(1));
  const goBack = await box.snapshot();
  const next = await box.open(indexedUser());
  await next.store.migrate();
  await goBack();
  await publishAsRelease010({ ttl: 1000 });
  await expect(next.records.insert({ id: 2, email: 'u1' })).rejects.toMatchObject(taken);
  await expectDeclared(next);
  expect(await box.entry()).toMatchObject({ format: 1 });
});

test('an idle store does not undo a drop that followed the reset', async () => {
  const idle = await box.open(indexedUser());
  await server.call('FLUSHALL');
  await (await box.open(indexedUser())).store.close();
  await (await box.open(plainUser())).store.migrate({ drop: true });
  await idle.records.findById(1);
  expect(await box.states()).toEqual({});
});

test('a Redis that is too full for the indexes still reads and deletes', async () => {
  await (await box.open(plainUser())).records.insertMany(range(3000).map(user));
  await server.call('SAVE');
  const { store, records } = await box.open(indexedUser());
  await store.migrate();
  await server.restart();
  const used = Number(/used_memory:(\d+)/.exec(await server.call('INFO', 'memory'))[1]);
  await server.call('CONFIG', 'SET', 'maxmemory', used + 100_000);
  try {
    expect(await records.findById(1)).toMatchObject({ id: 1 });
    expect(await records.delete(1)).toBe(true);
  } finally {
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
  }
  await store.migrate();
  expect(await box.states()).toEqual({ email: 'ready', city: 'ready' });
  expect((await store.check()).problems).toEqual([]);
});
