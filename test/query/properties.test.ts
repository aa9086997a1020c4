import { seeded } from '../support/random';
import { sandbox } from '../support/store';
import { allPages, define, randomRecord, randomWhere, TEXT, VALUES } from './random-queries';
import { matches, sorted } from './reference';

const ids = (records) => records.map((record) => record.id);

describe.each([
  ['hash', 'standalone', {}, Number, undefined],
  ['protobuf, tiny pages', 'standalone', { storage: 'protobuf' }, String, 4],
  ['compact buckets, tiny pages', 'standalone', { indexes: 'compact', buckets: 5 }, BigInt, 6],
  ['partitions, tiny pages', 'cluster', { partitions: 3 }, Number, 8],
])('queries agree with a plain array: %s', (name, topology, options, idType, pageSize) => {
  test('filters, orders, limits, pages, iteration and counts', async () => {
    const random = seeded(Number(process.env.KEYWRIGHT_SEED ?? 1) * 1000 + name.length);
    const Item = define(options, idType);
    const box = await sandbox(topology);
    const stores = [await box.open([Item], { policy: { pageSize } })];
    stores.push(await box.open([Item], { policy: { pageSize } }));
    const idOf = (i) => (idType === String ? `${TEXT[i % TEXT.length]}${i}` : idType(i * 3 - 100));
    const records = Array.from({ length: 150 }, (_, i) => randomRecord(random, idOf(i), i));
    await Promise.all(records.map((one) => random.pick(stores).repository(Item).insert(one)));
    const fields = { ...VALUES, id: ids(records), code: ['c1', 'c10', 'c77', 'c9', 'none'] };

    for (let round = 0; round < 150; round++) {
      const items = random.pick(stores).repository(Item);
      const where = randomWhere(random, fields);
      const sortBy = random.list(3, () =>
        random.pick([...Object.keys(fields), 'country', 'score']),
      );
      const orderBy = Object.fromEntries(
        sortBy.map((path) => [path, random.pick(['asc', 'desc'])]),
      );
      const query: any = { where, orderBy, scan: true };
      const matching = records.filter((record) => matches(record, where));
      const expected = ids(sorted(matching, sortBy.length > 0 ? orderBy : { id: 'asc' }));
      const check = (what, found) => {
        const inOrder = sortBy.length > 0 ? found : sorted(found, { id: 'asc' });
        expect({ what, query, ids: ids(inOrder) }).toEqual({ what, query, ids: expected });
      };

      const all = await items.find(query);
      check('find', all);
      check('pages', await allPages(items, { ...query, select: ['plain'] }, 7 + random.int(40)));
      const iterated = [];
      for await (const item of items.iterate(query)) iterated.push(item);
      check('iterate', iterated);
      const [offset, limit] = [random.int(30), random.int(30)];
      const part = ids(await items.find({ ...query, offset, limit }));
      expect({ query, part }).toEqual({ query, part: ids(all).slice(offset, offset + limit) });
      const count = await items.count({ where, scan: true });
      expect({ where, count }).toEqual({ where, count: expected.length });
    }
  });
});
