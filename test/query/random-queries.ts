/** An entity with every kind of index, and seeded records and queries for it. */
import { Entity, Field, Index, PrimaryKey } from 'keywright';

export const TEXT = [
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
export const VALUES = {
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

export function define(options, idType) {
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

export function randomRecord(random, id, i) {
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
  if (typeof values[0] === 'string') {
    forms.push(() => ({ startsWith: value() }));
    forms.push(() => ({
      [random.pick(['contains', 'endsWith'])]: random.pick([value(), 'b', '0']),
      ...(random.chance(0.3) && { gte: value() }),
    }));
  }
  if (typeof values[0] !== 'boolean') {
    forms.push(() => ({ [random.pick(['gt', 'gte', 'lt', 'lte'])]: value() }));
    forms.push(() => ({
      [random.pick(['gt', 'gte'])]: value(),
      [random.pick(['lt', 'lte'])]: value(),
    }));
  }
  return random.pick(forms)();
}

export function randomWhere(random, fields, depth = 0) {
  const where: any = {};
  for (const path of random.list(2, () =>
    random.pick([...Object.keys(fields), 'tags', 'country']),
  )) {
    if (path !== 'tags') where[path] = randomFilter(random, fields[path]);
    else {
      const filter = random.chance(0.15) ? null : { has: randomFilter(random, TEXT, false) };
      where.tags = random.chance(0.15) ? { not: filter } : filter;
      if (random.chance(0.2)) where.tags = { hasEvery: random.list(2, () => random.pick(TEXT)) };
    }
  }
  if (depth < 2 && random.chance(0.2)) {
    where.OR = random.list(3, () => randomWhere(random, fields, depth + 1));
  }
  if (depth < 2 && random.chance(0.2)) {
    const inner = () => randomWhere(random, fields, 2);
    where[random.pick(['AND', 'NOT'])] = random.chance(0.5) ? inner() : random.list(2, inner);
  }
  return where;
}

export async function allPages(items, query, limit) {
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
