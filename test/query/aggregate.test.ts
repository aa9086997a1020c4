import { setTimeout as sleep } from 'node:timers/promises';
import { Entity, Field, Index, PartitionKey, PrimaryKey } from 'keywright';
import { seeded } from '../support/random';
import { range } from '../support/shop';
import { sandbox } from '../support/store';
import { measuredStore } from './cost';
import { define, randomRecord, randomWhere, VALUES } from './random-queries';
import { compare, matches } from './reference';

function defineOrder(options = {}) {
  @Entity('order', options)
  @Index(['status', 'total'])
  @Index(['placed', 'cents'])
  class Order {
    @PrimaryKey id: number;
    @Field() status: string = 'paid';
    @Field({ nullable: true, type: Number }) total: number | null = 0;
    @Field({ type: 'int' }) cents: number = 0;
    @Field({ type: Date }) placed: Date = new Date(0);
  }
  return Order;
}

async function openOrders(policy = {}) {
  const Order = defineOrder();
  return (await (await sandbox()).open([Order], { policy })).repository(Order) as any;
}

const valueAt = (record, path) =>
  path.split('.').reduce((value, name) => value?.[name], record) ?? null;
const oneZero = (value) => (value === 0 ? 0 : value);

function bruteForce(records, { groupBy, ...functions }) {
  const groups = groupBy.length > 0 ? [] : [[]];
  const order = (a, b) =>
    groupBy.map((path) => compare(path, valueAt(a, path), valueAt(b, path))).find(Boolean) ?? 0;
  for (const record of records.toSorted(order)) {
    const last = groups.at(-1);
    if (last && (last.length === 0 || order(last[0], record) === 0)) last.push(record);
    else groups.push([record]);
  }
  return groups.map((all) => {
    const each = (paths, result) =>
      Object.fromEntries(
        paths.map((path) => [
          path,
          result(
            all.map((one) => valueAt(one, path)).filter((one) => one !== null),
            path,
          ),
        ]),
      );
    const sum = (values, path) => values.reduce((a, b) => a + b, path === 'big' ? 0n : 0);
    const inOrder = (values, path) => values.toSorted((a, b) => compare(path, a, b));
    return {
      group: Object.fromEntries(groupBy.map((path) => [path, oneZero(valueAt(all[0], path))])),
      count: all.length,
      sum: each(functions.sum, sum),
      avg: each(functions.avg, (values, path) =>
        values.length ? Number(sum(values, path)) / values.length : null,
      ),
      min: each(functions.min, (values, path) => inOrder(values, path)[0] ?? null),
      max: each(functions.max, (values, path) => inOrder(values, path).at(-1) ?? null),
    };
  });
}

test.each([
  ['hash', 'standalone', {}],
  ['protobuf in partitions', 'cluster', { storage: 'protobuf', partitions: 3 }],
])('aggregates agree with brute force: %s', async (name, topology, options) => {
  const random = seeded(Number(process.env.KEYWRIGHT_SEED ?? 1) * 100 + name.length);
  const Item = define(options, Number);
  const items: any = (
    await (await sandbox(topology)).open([Item], { policy: { pageSize: 16 } })
  ).repository(Item);
  const records = range(150).map((id) => ({
    ...randomRecord(random, id, id),
    score: random.int(2000) / 8 - 100,
    rank: random.pick([null, undefined, -4097, 0, 63]),
  }));
  await items.insertMany(records);
  const some = (paths) => [
    ...new Set<string>(random.list(random.pick([1, 2]), () => random.pick(paths))),
  ];
  const plain = [
    'country',
    'score',
    'big',
    'born',
    'name',
    'bytes',
    'active',
    'rank',
    'home.city',
    'id',
  ];
  for (let round = 0; round < 200; round++) {
    const paths = random.pick([plain, ['country', 'score'], [random.pick(plain)]]);
    const numbers = paths.filter((path) => ['score', 'big', 'rank', 'id'].includes(path));
    const numeric = () => (numbers.length > 0 ? some(numbers) : []);
    const query = {
      groupBy: some(paths),
      sum: numeric(),
      avg: numeric(),
      min: some(paths),
      max: some(paths),
    };
    const where = random.pick([
      {},
      { country: 'CN' },
      { score: { gt: 0 } },
      randomWhere(random, VALUES),
    ]);
    const expected = bruteForce(
      records.filter((record) => matches(record, where)),
      query,
    );
    const rows = await items.aggregate({ ...query, where, scan: true });
    expect({ where, query, rows }).toEqual({ where, query, rows: expected });
  }
});

test.each([
  ['day', 'America/New_York', '2026-03-07T00:00Z', [5, 24, 23, 20]],
  ['day', 'Europe/Berlin', '2026-10-24T00:00Z', [22, 25, 24, 1]],
  // The clock skips midnight, so this day starts at one.
  ['day', 'America/Santiago', '2026-09-05T00:00Z', [4, 24, 23, 21]],
  // The clock repeats midnight.
  ['day', 'America/Havana', '2024-11-02T00:00Z', [4, 24, 25, 19]],
  ['month', 'America/Havana', '2020-10-31T00:00Z', [28, 44]],
  ['hour', 'Europe/Berlin', '2026-10-24T00:00Z', range(72).map(() => 1)],
  ['week', undefined, '2026-10-24T00:00Z', [48, 24]],
  ['month', 'Asia/Kolkata', '2026-03-30T00:00Z', [43, 29]],
  ['year', 'Asia/Shanghai', '2026-12-30T00:00Z', [40, 32]],
])('72 hours by %s in %s', async (by, timeZone, start, counts) => {
  const orders = await openOrders();
  const hours = range(72).map((id) => ({
    id,
    placed: new Date(Date.parse(start) + id * 3_600_000),
  }));
  await orders.insertMany(hours);
  const groupBy = [{ field: 'placed', by, timeZone }];
  // The first reads index entries, and the second records.
  for (const sum of [['cents'], ['total']]) {
    const rows = await orders.aggregate({ groupBy, sum, min: ['placed'] });
    expect(rows.map(({ count }) => count)).toEqual(counts);
    const offset = timeZone === 'Asia/Kolkata' ? 1_800_000 : 0;
    for (const { group, min } of rows.slice(1)) expect(min.placed - group.placed).toBe(offset);
  }
});

test('an index that holds every field spares the records', async () => {
  const Order = defineOrder();
  const { store, measure, close } = await measuredStore([Order]);
  try {
    const orders = store.repository(Order);
    await orders.insertMany(
      range(2000).map((id) => ({
        id,
        status: id % 4 ? 'paid' : 'open',
        total: id % 10 ? 0.1 : null,
      })),
    );
    await orders.insert({ id: -1, total: 1000 }, { ttl: 0.02 });
    await sleep(40);
    const { result, loads } = await measure(() =>
      orders.aggregate({ groupBy: ['status'], sum: ['total'] }),
    );
    expect(result).toEqual([
      { group: { status: 'open' }, count: 500, sum: { total: 40 } },
      { group: { status: 'paid' }, count: 1500, sum: { total: 140 } },
    ]);
    expect(loads).toBe(0);
    expect(
      await orders.aggregate({ where: { status: 'none' }, sum: ['total'], avg: ['total'] }),
    ).toEqual([{ group: {}, count: 0, sum: { total: 0 }, avg: { total: null } }]);
  } finally {
    await close();
  }
});

test('a covered sum sees transfers whole', async () => {
  const Order = defineOrder();
  const store = await (await sandbox()).open([Order], { policy: { pageSize: 8 } });
  const orders = store.repository(Order);
  await orders.insertMany(range(300).map((id) => ({ id, total: 100 })));
  const random = seeded(9);
  let moving = true;
  const transfers = range(4).map(async () => {
    while (moving) {
      const [from, to, amount] = [random.int(300), random.int(300), random.int(90)];
      await store.transaction(async () => {
        await orders.increment(from, 'total', -amount);
        await orders.increment(to, 'total', amount);
      });
    }
  });
  const seen = [];
  for (let round = 0; round < 30; round++)
    seen.push(...(await orders.aggregate({ where: { status: 'paid' }, sum: ['total'] })));
  moving = false;
  await Promise.all(transfers);
  expect(seen).toEqual(range(30).map(() => ({ group: {}, count: 300, sum: { total: 30_000 } })));
});

test('an aggregate keeps to its tenant, or groups by tenant across scopes', async () => {
  const Order: any = defineOrder();
  PartitionKey({ type: String })(Order.prototype, 'tenant');
  const store: any = await (await sandbox()).open([Order]);
  for (const [key, total] of [
    ['a', 1],
    ['ab', 10],
  ]) {
    await store
      .scope(key)
      .repository(Order)
      .insertMany([1, 2].map((id) => ({ id, total })));
  }
  const query = { groupBy: ['tenant'], sum: ['total'] };
  expect(
    await store
      .scope('a')
      .repository(Order)
      .aggregate({ sum: ['total'] }),
  ).toMatchObject([{ sum: { total: 2 } }]);
  expect(await store.acrossScopes().repository(Order).aggregate(query)).toEqual([
    { group: { tenant: 'a' }, count: 2, sum: { total: 2 } },
    { group: { tenant: 'ab' }, count: 2, sum: { total: 20 } },
  ]);
});

test.each([
  [{ groupBy: ['id'] }, 'over 2 groups'],
  [{ sum: ['cents'] }, 'past the safe integers'],
  [{ sum: ['status'] }, 'is not a number'],
  [{ _sum: ['total'] }, "sum: ['field']"],
  [{ sum: 'total' }, 'array of field names'],
  [{ groupBy: ['nope'] }, 'has no field'],
  [{ groupBy: ['status', 'status'] }, 'twice'],
  [{ groupBy: [{ field: 'total', by: 'day' }] }, 'is not a date'],
  [{ groupBy: [{ field: 'placed', by: 'day', timeZone: 'Mars' }] }, 'time zone'],
  [{ where: { cents: 1 }, sum: ['cents'] }, "@Index(['cents'])"],
])('%j is refused', async (query, advice) => {
  const orders = await openOrders({ maxGroups: 2 });
  await orders.insertMany(range(3).map((id) => ({ id, cents: Number.MAX_SAFE_INTEGER })));
  await expect(orders.aggregate(query)).rejects.toThrow(advice);
});
