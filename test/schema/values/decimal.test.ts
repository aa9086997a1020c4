import fc from 'fast-check';
import { Index } from 'keywright';
import { importRecords } from '../../../src/import-records';
import { decimalType } from '../../../src/schema/field-types/decimal';
import { expectClean, ids } from '../../support/shop';
import { sandbox } from '../../support/store';
import { dump, restored } from '../../tools/dump/text';
import { decimalOf } from '../codec/schemas';
import { define, nested, schemaOf } from '../define';

const decimal = (options = {}) => ({ type: 'decimal', scale: 2, tag: 2, ...options });
const refusal = (message) => ({ name: 'ValidationError', message: expect.stringMatching(message) });

async function setUp(Thing) {
  const box = await sandbox();
  const store = await box.open([Thing]);
  return { ...box, store, things: store.repository(Thing) as any };
}

test('index parts, steps and sums agree with integers', () => {
  const units = fc.tuple(fc.bigInt({ min: -(10n ** 37n), max: 10n ** 37n }), fc.nat(125));
  const sized = units.map(([value, shift]) => value >> BigInt(shift));
  const context = {} as never;
  const agrees = fc.property(sized, sized, fc.nat(38), (a, b, scale) => {
    const type = { kind: 'decimal', scale } as const;
    const [first, second] = [decimalOf(a, scale), decimalOf(b, scale)];
    const part = (value) => decimalType.indexPart(value, false);
    expect(decimalType.pack(context, type)(first)).toBe(first);
    expect(part(first) < part(second)).toBe(a < b);
    expect(decimalType.fromIndexPart(part(first), type)).toBe(first);
    expect(decimalType.increment(context, second, type).addTo(first)).toBe(decimalOf(a + b, scale));
    const sum = decimalType.startSum(context, type);
    for (const value of [first, second]) sum.add(value);
    expect(sum.total()).toBe(decimalOf(a + b, scale));
    const mean = (a + b) % 2n ? decimalOf((a + b) * 5n, scale + 1) : decimalOf((a + b) / 2n, scale);
    expect(sum.average(2)).toBe(mean);
  });
  fc.assert(agrees, { seed: 1, numRuns: 300 });
});

test.each([
  [{ type: 'decimal' }, /no scale/],
  [{ type: Number, scale: 2 }, /is no decimal/],
  [decimal({ scale: 39 }), /scale/],
  [decimal({ min: '0.001' }), /cannot have this min/],
  [decimal({ min: '10', max: '9' }), /min above its max/],
  [{ type: Number, min: '1' }, /cannot have this min/],
])('the options %j are refused', (total, message) => {
  expect(() => schemaOf({ total })).toThrow(message);
});

describe.each(['hash', 'protobuf'])('in %s storage', (storage) => {
  const thing = (options = {}) => define({ total: [Index(), decimal(options)] }, { storage });

  test('a value has one spelling, and is never rounded', async () => {
    const { things } = await setUp(thing());
    const spellings = { '1.5': '1.50', '+007': '7.00', '-0.000': '0.00', '-0.1200': '-0.12' };
    for (const [total, stored] of Object.entries(spellings)) {
      expect(await things.replace({ id: 1, total })).toEqual({ id: 1, total: stored });
      expect(await things.find({ where: { total } })).toEqual([{ id: 1, total: stored }]);
    }
    for (const total of [1.5, 1n, '', ' 1', '1e3', '1,5', '.5', 'NaN', '1\n']) {
      await expect(things.update(1, { total })).rejects.toMatchObject(refusal(/total must be/));
    }
    const tooFine = refusal(/total takes 2 digits after/);
    await expect(things.update(1, { total: '0.125' })).rejects.toMatchObject(tooFine);
    await expect(things.increment(1, 'total', '0.001')).rejects.toMatchObject(tooFine);
    await expect(things.count({ where: { total: { gt: '0.125' } } })).rejects.toMatchObject(
      tooFine,
    );
    await expect(things.increment(1, 'total', 0.1)).rejects.toMatchObject(refusal(/needs text/));
    await things.update(1, { total: '9'.repeat(38) });
    await expect(things.increment(1, 'total')).rejects.toMatchObject(refusal(/38 digits before/));
  });

  test('order, ranges and aggregates go by value', async () => {
    const { things, store } = await setUp(thing());
    const totals = ['-10', '-9.99', '0.1', '0.2', '9', '10', '90071992547409931.01'];
    await things.insertMany(totals.map((total, id) => ({ id, total })));
    expect(ids(await things.find({ orderBy: { total: 'desc' } }))).toEqual([6, 5, 4, 3, 2, 1, 0]);
    const where = { total: { gt: '0', lte: '9' } };
    const all = { sum: ['total'], avg: ['total'], max: ['total'] };
    const [sum, avg, max] = ['9.30', '3.10', '9.00'].map((total) => ({ total }));
    const row = { group: {}, count: 3, sum, avg, max };
    expect(await things.aggregate({ where, ...all })).toEqual([row]);
    expect(await things.aggregate({ where: { id: { in: [2, 3, 4] } }, ...all })).toEqual([row]);
    const [{ sum: whole }] = await things.aggregate({ sum: ['total'] });
    expect(whole.total).toBe('90071992547409930.32');
    const [{ avg: third }] = await things.aggregate({ where: { id: { lt: 3 } }, avg: ['total'] });
    expect(third.total).toBe('-6.63');
    const [{ avg: rounded }] = await things.aggregate({
      where: { id: { in: [0, 4, 1] } },
      avg: ['total'],
    });
    expect(rounded.total).toBe('-3.6633333333');
    await expectClean(store, totals.length);
  });

  test('increments are exact, and keep within the bounds', async () => {
    const { things, store } = await setUp(thing({ min: 0, max: '10' }));
    await things.insert({ id: 1, total: '0' });
    await Promise.all(Array.from({ length: 30 }, () => things.increment(1, 'total', '0.1')));
    expect(await store.transaction(() => things.increment(1, 'total', 6))).toBe('9.00');
    await expect(things.increment(1, 'total', '1.01')).rejects.toThrow(/at most 10.00/);
    await expect(things.increment(1, 'total', '-9.01')).rejects.toThrow(/at least 0.00/);
    expect(await things.increment(1, 'total')).toBe('10.00');
  });

  test('it works nested, in arrays and as a unique value, and survives a dump', async () => {
    const Line = nested({ price: decimal({ scale: 3 }) }, { price: '0' });
    const Thing = define(
      {
        total: [Index({ unique: true }), decimal()],
        rates: [Index(), decimal({ type: ['decimal'], scale: 0, tag: 3 })],
        line: { type: () => Line, tag: 4, optional: true },
      },
      { storage },
    );
    const [{ things, store }, copy] = [await setUp(Thing), await setUp(Thing)];
    await things.insert({ id: 1, total: '1', rates: ['2.0', '-3'] });
    await expect(things.insert({ id: 2, total: '1.0', rates: [] })).rejects.toThrow(/unique/);
    expect(await things.increment(1, 'line.price', '0.005')).toBe('0.005');
    await restored(copy.store as any, await dump(store as any));
    expect(await copy.things.find({ where: { rates: { has: { lt: '0' } } } })).toEqual([
      { id: 1, total: '1.00', rates: ['2', '-3'], line: { price: '0.005' } },
    ]);
  });

  test('another scale needs a migration, which rounds nothing', async () => {
    const { things, open } = await setUp(thing());
    await things.insert({ id: 1, total: '1.25' });
    await expect(open([thing({ scale: 3 })])).rejects.toThrow(/decimal\(2\) to decimal\(3\)/);
    const narrow = await open([thing({ scale: 1 })], { migrating: true });
    expect((await narrow.migrate()).problems).toMatchObject([{ id: 1, kind: 'invalid-record' }]);
    const Wide = thing({ scale: 3 });
    const wide = await open([Wide], { migrating: true });
    expect((await wide.migrate()).problems).toEqual([]);
    const found = await wide.repository(Wide).find({ where: { total: '1.25' } });
    expect(found).toEqual([{ id: 1, total: '1.250' }]);
  });
});

test('an import keeps every digit, or rejects the record', async () => {
  const at = { type: 'point', optional: true };
  const Thing = define({ total: decimal({ scale: 18 }), at });
  const { things, store, client, prefix } = await setUp(Thing);
  const totals = [
    '19.99',
    '"1.5"',
    '1e-7',
    '1.000000000000000001',
    '1.500000000000000222',
    '1e-19',
    '""',
  ];
  for (const [id, total] of totals.entries()) {
    await client.set(`${prefix}:old:${id}`, `{"total":${total},"at":{"latitude":1,"longitude":2}}`);
  }
  const report = await importRecords(store, Thing, {
    layout: 'json',
    pattern: `${prefix}:old:{id}`,
  } as any);
  expect(report.rejections.map(({ id }) => id).sort()).toEqual(['4', '5', '6']);
  expect((await things.find()).map(({ total }) => total)).toEqual([
    '19.990000000000000000',
    '1.500000000000000000',
    '0.000000100000000000',
    '1.000000000000000001',
  ]);
});
