import fc from 'fast-check';
import { connect } from '../support/servers';
import { ids, range } from '../support/shop';
import { afterTest, sandbox } from '../support/store';
import { defineShop } from '../tenants/shop';
import { defineClub, fill, memberRow, tripCounter } from './following';

const TOP = { orderBy: { score: 'desc' }, limit: 20 };
const include = ['team'];

async function open(entities, options = {}) {
  const box = await sandbox();
  const redis = connect('standalone');
  afterTest(() => redis.disconnect());
  const store = await box.open(entities, { redis, ...options });
  return { ...box, store, redis, trips: tripCounter(redis) };
}

async function club(member = {}, team = {}, options = {}) {
  const entities = defineClub(member, team);
  const box = await open(entities, options);
  // Closing the writer finishes its page splits, which would be counted as round trips.
  const writer = await box.open(entities, options);
  await fill(writer, entities);
  await writer.close();
  return { ...box, members: box.store.repository(entities[1]), entities };
}

describe('round trips', () => {
  test.each(['hash', 'protobuf'])('lookups and pages take one, stored as %s', async (storage) => {
    const { members, trips } = await club({ storage }, {}, { policy: { pageSize: 8 } });
    const { cursor } = await members.findPage({ ...TOP, limit: 7 });
    const calls = {
      hit: () => members.findOne({ where: { email: 'm7' } }),
      miss: () => members.findOne({ where: { email: 'nobody' } }),
      several: () => members.find({ where: { email: { in: ['m1', 'm2', 'nobody'] } } }),
      selected: () => members.findOne({ where: { email: 'm7' }, select: ['score'] }),
      acrossPages: () => members.find(TOP),
      nextPage: () => members.findPage({ ...TOP, limit: 7, cursor }),
      unsorted: () => members.find({ where: { city: 'Oslo' }, limit: 20 }),
      unlimited: () => members.find({ where: { score: { lt: 30 } } }),
    };
    for (const [name, call] of Object.entries(calls)) {
      expect([name, await trips(call)]).toEqual([name, 1]);
    }
    expect(ids(await calls.acrossPages())).toEqual(range(20).map((n) => 39 - n));
    expect({ ...(await calls.selected()) }).toEqual({ id: 7, score: 7 });
  });

  test.each([{ buckets: 4 }, { partitions: 4, group: undefined }])(
    'a miss takes one, and a hit two, with %j',
    async (options) => {
      const { members, trips } = await club(options);
      expect(await trips(() => members.findOne({ where: { email: 'nobody' } }))).toBe(1);
      expect(await trips(() => members.findOne({ where: { email: 'm7' } }))).toBe(2);
    },
  );

  test('a merge follows ids only while few records would be fetched in vain', async () => {
    const { members, trips } = await club({ partitions: 4, group: undefined });
    expect(await trips(() => members.find({ ...TOP, limit: 5 }))).toBe(1);
    expect(await trips(() => members.find(TOP))).toBe(2);
  });

  test('a lookup in a transaction takes one', async () => {
    const { store, entities, trips } = await club();
    const cost = (where) =>
      trips(() => store.transaction((tx) => tx.repository(entities[1]).findOne({ where })));
    expect(await cost({ email: 'm7' })).toBe(await cost({ id: 7 }));
  });

  test.each([
    [{}, {}, 1],
    [{}, { storage: 'protobuf' }, 1],
    [{ storage: 'protobuf' }, {}, 2],
    [{}, { group: undefined }, 2],
  ])('a child %j with its parent %j takes %i', async (member, team, expected) => {
    const { members, trips } = await club(member, team);
    for (const call of [
      async () => [await members.findById(7, { include })],
      () => members.findByIds([7, 8], { include, select: ['email'] }),
      async () => [await members.findOne({ where: { email: 'm7' }, include })],
      () => members.find({ ...TOP, include }),
      async () => (await members.findPage({ ...TOP, include })).items,
      async () => [(await members.iterate({ include }).next()).value],
    ]) {
      expect(await trips(call)).toBe(expected);
      const found = await call();
      expect(found.map((one) => one.team.name)).toEqual(ids(found).map((id) => `t${id % 3}`));
    }
  });

  test('a scope takes one, and gets only its own records', async () => {
    const { entities, Customer, Order } = defineShop({ partitions: 1 });
    const { store, trips } = await open(entities);
    const tenants = ['acme', 'acme:1', 'acme%3A1', '{李}'];
    for (const tenant of tenants) {
      const scope = store.scope(tenant);
      await scope.repository(Customer).insert({ id: '1', email: tenant });
      await scope.repository(Order).insert({ id: 1, number: 'A', customerId: '1' });
    }
    for (const tenantId of tenants) {
      const orders = store.scope(tenantId).repository(Order);
      for (const query of [{ where: { number: 'A' } }, { orderBy: { total: 'asc' } }]) {
        const call = () => orders.find({ ...query, include: ['customer'] });
        expect(await trips(call)).toBe(1);
        expect(await call()).toMatchObject([{ tenantId, customer: { email: tenantId } }]);
      }
    }
    const customers = store.scope('acme').repository(Customer);
    expect(await customers.findOne({ where: { email: 'acme:1' } })).toBeNull();
  });
});

describe('ids', () => {
  const texts = fc.oneof(
    fc.string({ unit: 'grapheme', minLength: 1 }),
    fc.string({ unit: fc.constantFrom(...'a:%3A\0\x02\x03{\\N'), minLength: 1, maxLength: 4 }),
  );
  test.each([
    [
      'integers',
      Number,
      fc.oneof(fc.integer(), fc.maxSafeInteger()),
      [-4097, -64, -1, 0, 63, 2 ** 47],
    ],
    ['bigints', BigInt, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), [-65n, 0n, 2n ** 47n]],
    ['strings', String, texts, ['a', '李', '0b6f-4c', 'a@b.c']],
  ])('any %s give the records that a read by id does', async (_, type, arbitrary, plain: any[]) => {
    const entities = defineClub({}, {}, type);
    const { store, trips } = await open(entities, { policy: { pageSize: 3500 } });
    const [teams, members] = entities.map((entity) => store.repository(entity));
    const odd = type === String ? ['a:b', 'a%3Ab', 'a%253Ab'] : [];
    const all = [
      ...new Set([...plain, ...odd, ...fc.sample<any>(arbitrary, { seed: 1, numRuns: 150 })]),
    ];
    await teams.insertMany(all.map((id, at) => ({ id, name: `t${at}` })));
    await members.insertMany(all.map((id, at) => ({ id, email: `m${at}`, score: at, teamId: id })));
    const expected = await members.findByIds(all);
    const found = await members.find({ orderBy: { score: 'asc' }, include });
    expect(found).toMatchObject(expected.map((one, at) => ({ ...one, team: { name: `t${at}` } })));
    const lookups = expected.map(({ email }) => members.findOne({ where: { email } }));
    expect(await Promise.all(lookups)).toEqual(expected);
    expect(
      await trips(() => members.find({ orderBy: { score: 'asc' }, limit: plain.length })),
    ).toBe(1);
  });
});

test('records past the size of one reply are loaded afterwards', async () => {
  const { members } = await club({ storage: 'protobuf' });
  const bio = 'x'.repeat(300_000);
  await members.updateMany({ where: { score: { gte: 20 } } }, { bio });
  const found = await members.find(TOP);
  expect(found.map((one) => [one.id, one.bio === bio])).toEqual(
    range(20).map((n) => [39 - n, true]),
  );
});

test('damage is reported as a read by id reports it, and does not end following', async () => {
  const { members, client, trips } = await club();
  await client.hset(members.keyOf(38), 'score', 'many');
  await client.multi().del(members.keyOf(7)).set(members.keyOf(7), 'x').exec();
  const corrupt = (id) => ({ name: 'CorruptRecordError', key: members.keyOf(id) });
  await expect(members.find(TOP)).rejects.toMatchObject(corrupt(38));
  await expect(members.findOne({ where: { email: 'm7' } })).rejects.toMatchObject(corrupt(7));
  expect(await trips(() => members.findOne({ where: { email: 'm8' } }))).toBe(1);
});

test.each(['hash', 'protobuf'])('under writers, a value finds its owner: %s', async (storage) => {
  const { members, entities, open: openOther } = await club({ storage });
  const other = await openOther(entities);
  const others = other.repository(entities[1]);
  // Members 0 and 1 swap their emails in one step, so each email always has an owner.
  const swap = () =>
    other.transaction(async () => {
      const [a, b] = await others.findByIds([0, 1]);
      await others.update(0, { email: b.email });
      await others.update(1, { email: a.email });
    });
  const replace = () => others.delete(39).then(() => others.insert(memberRow(39)));
  let writing = true;
  const writers = [swap, replace].map(async (write) => {
    for (let n = 0; n < 60; n++) await write();
  });
  const done = Promise.all(writers).finally(() => (writing = false));
  const owners = new Set();
  while (writing) {
    const [owner, top] = await Promise.all([
      members.findOne({ where: { email: 'm0' }, include }),
      members.find({ ...TOP, limit: 3 }),
    ]);
    expect(owner).toMatchObject({ email: 'm0', team: { id: owner.id } });
    expect(ids(top).join()).toMatch(/^(39,38,37|38,37,36)$/);
    owners.add(owner.id);
  }
  await done;
  expect(owners).toEqual(new Set([0, 1]));
});
