import fc from 'fast-check';
import { Index, PartitionKey, ManyToOne } from 'keywright';
import { define, nested, schemaOf } from '../schema/define';
import { ids } from '../support/shop';
import { sandbox } from '../support/store';
import { dump, restored } from '../tools/dump/text';

const FIELDS = {
  status: { type: String, tag: 2, optional: true, nullable: true },
  email: { type: String, tag: 3, optional: true },
  rank: { type: 'int', tag: 4, optional: true },
  about: { type: String, tag: 5, optional: true },
  place: { type: 'point', tag: 6, optional: true },
  tags: { type: [String], tag: 7, optional: true },
};
const OPEN = { status: 'open' };
const violation = { name: 'UniqueViolationError' };

async function open(on, options = {}, box?, storeOptions = {}) {
  box ??= await sandbox();
  const target = define(FIELDS, { on, ...options });
  const store = await box.open([target], storeOptions);
  return { box, store, things: store.repository(target) };
}
const isClean = async (store) => expect((await store.check()).problems).toEqual([]);

describe.each(['hash', 'protobuf'])('stored as %s', (storage) => {
  test('a value is unique only among the records that match', async () => {
    const { store, things } = await open([Index('email', { unique: true, where: OPEN })], {
      storage,
    });
    await things.insertMany([
      { id: 1, email: 'a', status: 'open' },
      { id: 2, email: 'a', status: 'closed' },
      { id: 3, email: 'a' },
    ]);
    await expect(things.insert({ id: 4, email: 'a', ...OPEN })).rejects.toMatchObject(violation);
    await expect(things.update(2, OPEN)).rejects.toMatchObject({ ...violation, ownerId: 1 });
    await store.transaction(async () => {
      await things.update(2, OPEN);
      await things.update(1, { status: 'closed' });
      expect(await things.findOne({ where: { email: 'a', ...OPEN } })).toMatchObject({ id: 2 });
    });
    expect(await things.delete(2)).toBe(true);
    const made = await things.findOrInsert({ where: { email: 'a', ...OPEN } }, { id: 5 });
    expect(made).toMatchObject({ created: true, entity: { id: 5, ...OPEN } });
    await isClean(store);
  });

  test('words, points and arrays are indexed only for the records that match', async () => {
    const on = [
      Index('about', { text: true, where: OPEN }),
      Index('place', { where: OPEN }),
      Index('tags', { where: OPEN }),
    ];
    const { store, things } = await open(on, { storage });
    const place = { latitude: 1, longitude: 1 };
    const values = { about: 'green tea', place, tags: ['x'] };
    await things.insertMany([
      { id: 1, ...values, ...OPEN },
      { id: 2, ...values },
      { id: 3, ...OPEN, tags: [] },
    ]);
    const queries = (extra) => [
      { search: 'tea', where: extra },
      { where: { place: { near: place, within: 10 }, ...extra } },
      { where: { tags: { has: 'x' }, ...extra } },
    ];
    for (const query of queries(OPEN)) expect(ids(await things.find(query))).toEqual([1]);
    for (const query of queries({})) {
      await expect(things.count(query)).rejects.toThrow(/match its `where`.*filter by status/);
    }
    expect(ids(await things.find({ where: OPEN })).sort()).toEqual([1, 3]);
    await things.update(2, OPEN);
    await things.update(1, { status: null });
    for (const query of queries(OPEN)) expect(ids(await things.find(query))).toEqual([2]);
    await isClean(store);
  });
});

test('a query uses the index only if it implies the filter', async () => {
  const where = { status: { in: ['open', 'held'] }, rank: { gte: 5 } };
  const { things } = await open([Index('email', { where })]);
  const explain = async (filter) =>
    (await things.explain({ where: { email: 'a', ...filter } })).branches[0];
  expect(await explain(where)).toMatchObject({ index: 'email', filter: {}, bounds: where });
  const narrower = { status: 'open', rank: { gt: 7 } };
  expect(await explain(narrower)).toMatchObject({ index: 'email', filter: narrower });
  await expect(explain({ status: 'open', rank: { gte: 4 } })).rejects.toMatchObject({
    name: 'UnindexedQueryError',
    message: expect.stringMatching(/The index email of thing holds only.*filter by rank as/),
  });
  await expect(explain({ OR: [where, { status: 'open' }] })).rejects.toThrow(/filter by rank/);
  await expect(things.find({ orderBy: { email: 'asc' } })).rejects.toThrow(/rank and status/);
});

test('any filter on the index and in the query gives the matches and their count', async () => {
  const status = fc.constantFrom('a', 'b', '', null);
  const rank = fc.integer({ min: 0, max: 3 });
  const filter = fc.record(
    {
      status: fc.oneof(
        status,
        fc.record({ not: status }),
        fc.record({ in: fc.array(status, { minLength: 1, maxLength: 3 }) }),
        fc.constantFrom({ lt: 'b' }, { gte: '' }, { not: { in: ['a', null] } }),
      ),
      rank: fc.oneof(rank, fc.record({ gt: rank }), fc.record({ gte: rank, lte: rank })),
    },
    { requiredKeys: ['status'] },
  );
  const rows = ['a', 'b', '', null, undefined]
    .flatMap((one) => [0, 1, 2, 3, undefined].map((n) => ({ status: one, rank: n })))
    .map((row, id) => ({ id, ...row, email: 'xy'[id % 2], about: 'z' }));
  const { box, things: plain } = await open([]);
  await plain.insertMany(rows);
  let made = 0;
  const property = fc.asyncProperty(
    filter,
    fc.array(filter, { maxLength: 3 }),
    async (where, others) => {
      const on = [Index(['email', 'about'], { where })];
      const { store, things } = await open(on, { name: `thing${made++}` }, box);
      await things.insertMany(rows.map((row) => ({ ...row, status: 'b', rank: 1 })));
      await Promise.all(rows.map((row) => things.replace(row)));
      for (const one of [where, ...others]) {
        for (const query of [one, { ...one, email: 'x' }]) {
          const given = { where: query, scan: one !== where };
          const expected = ids(await plain.find({ where: query, scan: true }));
          expect(ids(await things.find(given)).sort((a, b) => a - b)).toEqual(expected);
          expect(await things.count(given)).toBe(expected.length);
          const groups = await things.aggregate({ ...given, groupBy: ['email'] });
          expect(groups.reduce((sum, { count }) => sum + count, 0)).toBe(expected.length);
        }
      }
      await isClean(store);
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 15 });
});

test('the filter compares text as queries do, and reaches nested fields and tenants', async () => {
  const Contact = nested({
    mail: [
      Index({
        unique: true,
        caseInsensitive: true,
        where: { mail: { not: 'None' }, since: { gt: new Date(5) } },
      }),
      { type: String },
    ],
    since: { type: Date },
  });
  const target = define(
    { tenant: PartitionKey({ type: String }), contact: { type: () => Contact } },
    { partitions: 2 },
  );
  const store = await (await sandbox()).open([target]);
  const things = store.scope('acme').repository<any>(target);
  const insert = (id, mail, time) =>
    things.insert({ id, contact: { mail, since: new Date(time) } });
  await Promise.all([
    insert(1, 'NONE', 9),
    insert(2, 'none', 9),
    insert(3, 'a', 9),
    insert(4, 'a', 5),
  ]);
  await expect(insert(5, 'A', 6)).rejects.toMatchObject(violation);
  const where = { 'contact.mail': 'A', 'contact.since': { gte: new Date(6) } };
  expect(ids(await things.find({ where }))).toEqual([3]);
  expect(await store.acrossScopes().repository<any>(target).count({ where })).toBe(1);
  await isClean(store);
});

test('the filter is stored: other classes keep it, a dump holds it, and a change redefines the index', async () => {
  const unique = (where) => [Index('email', { unique: true, where })];
  const { box, store, things } = await open(unique({ status: { in: ['open', 'held'] } }));
  await things.insertMany([
    { id: 1, email: 'a', status: 'open' },
    { id: 2, email: 'a', status: 'closed' },
  ]);
  expect(JSON.parse(await box.client.get(`${box.prefix}:{thing}:meta:schema`)).format).toBe(2);
  const { things: without } = await open([], {}, box);
  await expect(without.update(2, { status: 'held' })).rejects.toMatchObject(violation);
  await without.insert({ id: 3, email: 'a' });
  await open(unique({ status: { in: ['held', 'open', 'held'] } }), {}, box);

  const copy = await (await sandbox()).open([]);
  expect((await restored(copy as any, await dump(store))).lines).toEqual([]);

  const closed = { status: 'closed' };
  await expect(open(unique(closed), {}, box)).rejects.toThrow(/another definition/);
  const next = await open(unique(closed), {}, box, { migrating: true });
  await next.store.migrate();
  expect(await next.things.findOne({ where: { email: 'a', ...closed } })).toMatchObject({ id: 2 });
  await next.things.insert({ id: 4, email: 'a', status: 'open' });
  await isClean(next.store);
});

test('the filter takes decimals and value objects', async () => {
  const transformer = { to: ({ cents }) => cents, from: (cents) => ({ cents }) };
  const where = { price: { gte: '9.5' }, fee: { cents: 5 } };
  const target = define(
    { ...FIELDS, price: { type: 'decimal', scale: 2 }, fee: { type: 'int', transformer } },
    { on: [Index('email', { where })] },
  );
  const things = (await (await sandbox()).open([target])).repository<any>(target);
  await things.insertMany([
    { id: 1, price: '10.00', fee: { cents: 5 } },
    { id: 2, price: '9.49', fee: { cents: 5 } },
    { id: 3, price: '10.00', fee: { cents: 6 } },
  ]);
  expect(await things.count({ where })).toBe(1);
});

test('a new unique index is built over the records that match, whatever the others share', async () => {
  const { box, things } = await open([]);
  await things.insertMany([1, 2, 3].map((id) => ({ id, email: 'a', rank: id })));
  const from = (gte) => open([Index('email', { unique: true, where: { rank: { gte } } })], {}, box);
  await expect(from(2)).rejects.toThrow(/share a value: 2 and 3/);
  await isClean((await from(3)).store);
});

test.each([
  [{ nope: 1 }, /nope in `where`, which is not a valid field/],
  [{ OR: [] }, /OR in `where`/],
  [{ rank: 'high' }, /invalid `where`: thing.rank/],
  [{ rank: undefined }, /invalid `where`: thing.rank/],
  [{ rank: { in: [] } }, /cannot take this `in`/],
  [{ status: { startsWith: 'a' } }, /cannot take this `startsWith`/],
  [{ tags: null }, /tags is an array/],
  [{ place: 1 }, /only be compared with null/],
  ['open', /must be a filter/],
])('the filter %j is refused', (where: any, message) => {
  expect(() => schemaOf(FIELDS, { on: [Index('email', { where })] })).toThrow(message);
});

test('a delete rule does not go by a partial index', async () => {
  const Parent = define({}, { name: 'parent' });
  const Child = define(
    { ...FIELDS, parent: ManyToOne(() => Parent, { by: 'rank' }) },
    { on: [Index('rank', { name: 'open', where: OPEN })] },
  );
  const store = await (await sandbox()).open([Parent, Child]);
  await store.repository<any>(Parent).insert({ id: 1 });
  await store.repository<any>(Child).insert({ id: 1, rank: 1 });
  await expect(store.repository<any>(Parent).delete(1)).rejects.toThrow(/cannot be deleted/);
});
