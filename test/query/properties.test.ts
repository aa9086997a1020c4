import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { seeded } from '../support/random';
import { sandbox } from '../support/store';
import { matches, sorted } from './reference';

const TEXT = [
  '',
  'a',
  'a\0',
  'a\x01b',
  'a\x03',
  'ab',
  'b',
  '*',
  'é',
  '李',
  '\uD7FF',
  '\uFFFD',
  '😀',
];
const VALUES = {
  name: TEXT,
  nick: ['Ann', 'ANN', 'ann', 'Bo', 'É', 'e\u0301', ''],
  country: ['CN', 'DE', 'US'],
  score: [-Infinity, -1e9, -2.5, -1, -0, 0, 5e-324, 0.1, 1, 64, 2 ** 53, Infinity],
  rank: [-4097, -64, -1, 0, 1, 63, 64, Number.MAX_SAFE_INTEGER],
  big: [-(2n ** 63n), -1n, 0n, 9007199254740995n, 2n ** 63n - 1n],
  born: [-8.64e15, -1, 0, 1, 1.7e12].map((time) => new Date(time)),
  active: [true, false],
  bytes: [[], [0], [0, 0], [0xc3, 0x28], [0xff]].map((bytes) => Buffer.from(bytes)),
  plain: [1, 2, 3],
  'home.city': TEXT.slice(0, 6),
};
const OPTIONAL = ['name', 'nick', 'rank', 'born', 'bytes', 'home.city'];

function define(options, idType) {
  class Home {
    @Index() @Field({ tag: 1, optional: true, nullable: true }) city?: string;
  }
  @Entity('item', options)
  @Index(['country', 'score'])
  @Index(['active', 'tags', 'big'])
  @Index(['rank', 'name'], { caseInsensitive: true })
  class Item {
    @PrimaryKey({ type: idType, tag: 1 }) id: any;
    @Index() @Field({ tag: 2, optional: true, nullable: true }) name?: string;
    @Index({ caseInsensitive: true })
    @Field({ tag: 3, optional: true, nullable: true })
    nick?: string;
    @Field({ tag: 4 }) country: string;
    @Index() @Field({ tag: 5 }) score: number;
    @Field({ tag: 6, type: 'int', optional: true, nullable: true }) rank?: number;
    @Index() @Field({ tag: 7, type: BigInt }) big: bigint;
    @Index() @Field({ tag: 8, type: Date, optional: true, nullable: true }) born?: Date;
    @Field({ tag: 9 }) active: boolean;
    @Index() @Field({ tag: 10, type: Buffer, optional: true, nullable: true }) bytes?: Buffer;
    @Field({ tag: 11 }) plain: number;
    @Field({ tag: 12, type: () => Home, optional: true }) home?: Home;
    @Index() @Field({ tag: 13, type: [String], optional: true }) tags?: string[];
    @Index({ unique: true }) @Field({ tag: 14, optional: true }) code?: string;
  }
  return Item;
}

function randomRecord(random, id, i) {
  const record: any = { id };
  for (const [path, values] of Object.entries(VALUES)) {
    const missing = OPTIONAL.includes(path) && random.chance(0.2);
    const value = missing ? random.pick([null, undefined]) : random.pick(values);
    if (path !== 'home.city') record[path] = value;
    else if (random.chance(0.9)) record.home = { city: value };
  }
  if (random.chance(0.9)) record.tags = random.list(4, () => random.pick(TEXT));
  if (random.chance(0.8)) record.code = `c${i}`;
  return record;
}

function randomFilter(random, values, nullable = true) {
  const value = () => random.pick(values);
  const listed = () => (nullable && random.chance(0.15) ? null : value());
  const forms = [listed, listed, () => ({ eq: value() }), () => ({ in: random.list(4, listed) })];
  forms.push(() => ({ not: random.chance(0.5) ? listed() : randomFilter(random, values) }));
  if (typeof values[0] === 'string') forms.push(() => ({ startsWith: value() }));
  if (typeof values[0] !== 'boolean') {
    forms.push(() => ({ [random.pick(['gt', 'gte', 'lt', 'lte'])]: value() }));
    forms.push(() => ({
      [random.pick(['gt', 'gte'])]: value(),
      [random.pick(['lt', 'lte'])]: value(),
    }));
  }
  return random.pick(forms)();
}

function randomWhere(random, fields, depth = 0) {
  const where: any = {};
  for (const path of random.list(2, () =>
    random.pick([...Object.keys(fields), 'tags', 'country']),
  )) {
    if (path !== 'tags') where[path] = randomFilter(random, fields[path]);
    else {
      const filter = random.chance(0.15) ? null : { has: randomFilter(random, TEXT, false) };
      where.tags = random.chance(0.15) ? { not: filter } : filter;
    }
  }
  if (depth < 2 && random.chance(0.2)) {
    where.OR = random.list(3, () => randomWhere(random, fields, depth + 1));
  }
  return where;
}

async function allPages(items, query, limit) {
  const found = [];
  let cursor = null;
  do {
    const page = await items.findPage({ ...query, limit, cursor });
    expect(page.items.length).toBeLessThanOrEqual(limit);
    if (page.cursor) expect(page.items).toHaveLength(limit);
    found.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return found;
}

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
