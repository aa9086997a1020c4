import fc from 'fast-check';
import {
  AfterInsert,
  BeforeInsert,
  DeletedAt,
  Entity,
  Field,
  Index,
  ManyToMany,
  ManyToOne,
  OneToMany,
  PartitionKey,
  PrimaryKey,
} from 'keywright';
import { importRecords } from '../../../src/import-records';
import { buildEntities } from '../../../src/schema/build/entities';
import { keywright } from '../../cli/run';
import { seeded } from '../../support/random';
import { standaloneUrl } from '../../support/servers';
import { expectClean } from '../../support/shop';
import { sandbox } from '../../support/store';
import { dump, restored } from '../../tools/dump/text';
import { define, nested } from '../define';

function entity(name, fields, options = {}) {
  const target = nested(fields);
  Entity(name, options)(target);
  return target;
}

const key = (type, tag) => PrimaryKey({ type, tag });
const link = (options = {}, more = {}) =>
  entity(
    'link',
    {
      rank: [Index(), { type: 'int', tag: 3, optional: true }],
      post: key(Number, 1),
      tag: key(String, 2),
      code: [Index({ unique: true }), { type: String, tag: 4, optional: true }],
      ...more,
    },
    options,
  );
const tenant = { shop: PartitionKey({ type: String, tag: 9 }) };
const id = { post: 7, tag: 'a,b' };

async function setUp(Link, topology = 'standalone', options = {}) {
  const box = await sandbox(topology);
  const store: any = await box.open([Link], options);
  return { ...box, store, links: store.scope('acme').repository(Link) };
}

describe.each([
  ['standalone', {}, {}],
  ['standalone', { storage: 'protobuf', buckets: 2, cache: { max: 9 } }, {}],
  ['cluster', { partitions: 2 }, tenant],
])('%s %j', (topology, options, more) => {
  test('every method, error and event has the id as an object', async () => {
    const { links, store } = await setUp(link({ ...options, events: true }, more), topology);
    const feed = await links.events();
    await links.insert({ ...id, code: 'x' });
    await links.insertMany([{ post: 7, tag: 'a%2Cb' }]);
    const missing = { post: 8, tag: 'a' };
    const failure = (call) => call.catch((error) => error);
    expect(await failure(links.insert(id))).toMatchObject({ name: 'DuplicateKeyError', id });
    expect(await failure(links.insert({ ...missing, code: 'x' }))).toMatchObject({ ownerId: id });
    expect((await failure(links.update(missing, { rank: 1 }))).id).toEqual(missing);
    expect((await failure(links.update(id, { rank: 1 }, { if: { rank: 5 } }))).id).toEqual(id);
    expect((await failure(links.findByIdOrFail({ ...missing, post: '8' }))).id).toEqual(missing);
    await expect(links.update(id, { tag: 'b' })).rejects.toThrow(/tag cannot change/);
    await expect(links.upsert({ post: 7 })).rejects.toThrow(/tag is required/);

    await links.upsert({ ...id, rank: 1 });
    await store.scope('acme').transaction(async () => {
      expect(await links.increment(id, 'rank')).toBe(2);
      expect(await links.findOne({ where: id })).toMatchObject({ rank: 2 });
    });
    const loaded = await links.findById(id, { select: ['rank'] });
    expect(loaded).toEqual({ ...id, rank: 2 });
    await links.save(Object.assign(loaded, { rank: 3 }));
    expect(await links.findByIds([missing, id])).toMatchObject([null, { rank: 3, code: 'x' }]);
    expect(await links.findOne({ where: { code: 'x' } })).toMatchObject(id);
    expect((await links.findOrInsert({ where: missing }, {})).entity).toMatchObject(missing);
    expect(await links.updateMany({ where: { post: 7 } }, { rank: 4 })).toBe(2);
    await expectClean(store, 3);
    expect(await links.delete(missing)).toBe(true);
    expect(await links.delete(await links.findById(id))).toBe(true);
    expect(await links.exists(id)).toBe(false);
    expect(await links.deleteAll()).toBe(1);
    expect((await feed[Symbol.asyncIterator]().next()).value.id).toEqual(id);
  });

  test('a dump restores it', async () => {
    const source = await setUp(link(options, more), topology);
    const copy = await setUp(link(options, more), topology);
    await source.links.insert({ ...id, rank: 1 });
    await restored(
      copy.store,
      await dump(source.store, [], undefined, 'shop' in more ? 'acme' : undefined),
    );
    expect(await copy.links.find({ where: { rank: 1 } })).toMatchObject([id]);
  });
});

test('anything but the key fields is refused as an id', async () => {
  const { links } = await setUp(link());
  for (const wrong of [7, '7,a', null, [7, 'a'], { ...id, rank: 1 }, { where: id }]) {
    await expect(links.findById(wrong)).rejects.toThrow('give an id as just { post, tag }');
  }
  await expect(links.delete({ post: 7 })).rejects.toThrow(/link.tag is missing/);
  await expect(links.exists({ post: 7, tag: '' })).rejects.toThrow(/must not be empty/);
  await expect(links.exists({ post: 7, tag: 'x'.repeat(9999) })).rejects.toThrow(/maxKeyBytes/);
  expect(links.keyOf({ post: 7, tag: 'a' })).toMatch(/:id:7,a$/);
});

test('a filter may compare a key field with empty text, as it may a single id', async () => {
  const { links } = await setUp(link());
  await links.insert(id);
  expect(await links.count({ where: { post: 7, tag: { gt: '' } } })).toBe(1);
  expect(await links.find({ where: { post: 7, tag: { in: ['', 'a,b'] } } })).toHaveLength(1);
  expect(await links.findOne({ where: { post: 7, tag: '' } })).toBeNull();
  await expect(links.findOrInsert({ where: { post: 7, tag: '' } }, {})).rejects.toThrow('empty');
});

const TEXTS = ['a', 'a\0', 'a\x02', 'a\x03!', 'a\x04', 'a!', 'a,', 'ab', 'b'];
const VALUES = { a: TEXTS, b: [-70, 0, 1, 64], c: TEXTS.slice(0, 4), n: [0, 1] };
const TESTS = {
  eq: (value, operand) => value === operand,
  not: (value, operand) => value !== operand,
  gt: (value, operand) => value > operand,
  gte: (value, operand) => value >= operand,
  lt: (value, operand) => value < operand,
  lte: (value, operand) => value <= operand,
  in: (value, operand) => operand.includes(value),
  startsWith: (value, operand) => value.startsWith(operand),
};

function filterOf(values) {
  const operators = ['not', 'gt', 'gte', 'lt', 'lte', values[0] === 'a' ? 'startsWith' : 'eq'];
  return fc.oneof(
    fc.tuple(fc.constant('eq'), fc.constantFrom(...values)),
    fc.tuple(fc.constant('in'), fc.subarray([...values, null])),
    fc.tuple(fc.constantFrom(...operators), fc.constantFrom(...values)),
  );
}

async function allPages(source, query) {
  const found = [];
  for (let cursor; cursor !== null;) {
    const page = await source.findPage({ ...query, scan: true, limit: 25, cursor });
    found.push(...page.items);
    cursor = page.cursor;
  }
  return found;
}

test.each([[{}], [tenant]])('queries agree with a sorted list', async (more) => {
  const Thing = entity(
    'thing',
    {
      a: key(String, 1),
      b: key(Number, 2),
      c: [Index(), key(String, 3)],
      n: [Index(), { type: 'int' }],
      ...more,
    },
    { partitions: 2 },
  );
  const { links: things, store } = await setUp(Thing, 'standalone', { policy: { pageSize: 16 } });
  const random = seeded(1);
  const all = VALUES.a
    .flatMap((a) => VALUES.b.flatMap((b) => VALUES.c.map((c) => ({ a, b, c, n: random.int(2) }))))
    .filter(() => random.chance(0.6));
  await things.insertMany(all);
  const across = 'shop' in more ? store.acrossScopes().repository(Thing) : things;
  const filters = fc.record(
    Object.fromEntries(Object.entries(VALUES).map(([name, values]) => [name, filterOf(values)])),
    { requiredKeys: [] },
  );
  const NAMES = ['n', 'a', 'b', 'c'];
  const fields = fc.oneof(
    fc.subarray(NAMES, { minLength: 1 }),
    fc.shuffledSubarray(NAMES, { minLength: 1 }),
  );
  const signs = fc.constantFrom([1, 1, 1, 1], [-1, -1, -1, -1], [1, -1, 1, -1], [-1, 1, 1, 1]);
  const agrees = async (given, names, sign, wide) => {
    const conditions: [string, any][] = Object.entries(given);
    const where = Object.fromEntries(
      conditions.map(([name, [op, operand]]) => [name, { [op]: operand }]),
    );
    const orderBy = Object.fromEntries(
      names.map((name, at) => [name, sign[at] > 0 ? 'asc' : 'desc']),
    );
    const compare = (x, y) =>
      [...names, 'a', 'b', 'c']
        .map(
          (name, at) =>
            (Number(x[name] > y[name]) - Number(x[name] < y[name])) *
            sign[Math.min(at, names.length - 1)],
        )
        .find(Boolean) ?? 0;
    const expected = all
      .filter((one) => conditions.every(([name, [op, operand]]) => TESTS[op](one[name], operand)))
      .sort(compare);
    const source = wide ? across : things;
    expect(await allPages(source, { where, orderBy })).toMatchObject(expected);
    expect((await allPages(source, { where })).sort(compare)).toMatchObject(expected);
    expect(await source.count({ where, scan: true })).toBe(expected.length);
  };
  await fc.assert(fc.asyncProperty(filters, fields, signs, fc.boolean(), agrees), {
    seed: 1,
    numRuns: 200,
  });
  await expectClean(store, all.length);
});

test('the id index serves the leading fields', async () => {
  const { links } = await setUp(link());
  const explained = async (query, access) => {
    const { branches, sort } = await links.explain(query);
    expect([branches, sort]).toEqual([
      [{ index: 'id', access, bounds: query.where ?? {}, filter: {} }],
      'index',
    ]);
  };
  await explained({ where: id }, 'lookup');
  await explained({ where: { post: { gt: 1 } }, orderBy: { post: 'desc' } }, 'range');
  await explained(
    { where: { post: 7, tag: { startsWith: 'a' } }, orderBy: { tag: 'desc' } },
    'range',
  );
  await explained({ orderBy: { post: 'asc', tag: 'asc' } }, 'scan');
  await expect(links.find({ where: { tag: 'a' } })).rejects.toThrow("add @Index(['tag'])");
});

test.each([
  [{}, {}],
  [{}, tenant],
  [tenant, tenant],
])('a join entity has its two foreign keys as its key', async (ofParents, ofJoin) => {
  const Post = define(
    {
      links: OneToMany(() => Join, { by: 'postId' }),
      tags: ManyToMany(() => Tag, { through: () => Join }),
      ...ofParents,
    },
    { name: 'post' },
  );
  const Tag = define(
    { id: key(String, 1), links: OneToMany(() => Join, { by: 'tagId' }), ...ofParents },
    { name: 'tag' },
  );
  const Join = entity('join', {
    postId: key(Number, 1),
    tagId: key(String, 2),
    post: ManyToOne(() => Post, { by: 'postId', onDelete: 'cascade' }),
    tag: ManyToOne(() => Tag, { by: 'tagId' }),
    ...ofJoin,
  });
  const store: any = await (await sandbox()).open([Post, Tag, Join]);
  const [posts, tags, joins] = [Post, Tag, Join].map((one) => store.scope('acme').repository(one));
  const [post] = await posts.insertMany([{ id: 0 }, { id: 1 }]);
  const [tag] = await tags.insertMany([{ id: 'a' }, { id: 'b' }]);
  await joins.insertMany([
    { post, tag },
    { postId: 0, tagId: 'b' },
    { postId: 1, tagId: 'a' },
  ]);
  await expect(joins.insert({ postId: 5, tagId: 'a' })).rejects.toThrow(/post/);
  expect(await posts.findById(0, { include: ['links', 'tags'] })).toMatchObject({
    links: [{ tagId: 'a' }, { tagId: 'b' }],
    tags: [{ id: 'a' }, { id: 'b' }],
  });
  const include = { links: { orderBy: { tagId: 'desc' }, limit: 1 }, tags: { limit: 1 } };
  expect(await posts.findById(0, { include })).toMatchObject({
    links: [{ tagId: 'b' }],
    tags: [tag],
  });
  expect((await tags.findById('a', { include: ['links'] })).links).toMatchObject([
    { postId: 0 },
    { postId: 1 },
  ]);
  expect(await joins.find({ where: { postId: 1 }, include: ['tag'] })).toMatchObject([{ tag }]);
  await expect(tags.delete('b')).rejects.toThrow(/join/);
  await posts.delete(0);
  expect(await joins.find()).toMatchObject([{ postId: 1, tagId: 'a' }]);
  await expectClean(store, 4);
  const names = buildEntities([Post, Tag, Join])[2].schema.indexes.map(({ name }) => name);
  expect(names).not.toContain('postId');
});

test('soft-deleted records are left out by either field of the key, unless asked for', async () => {
  const Post = define({ links: OneToMany(() => Link, { by: 'post' }) }, { name: 'post' });
  const Link = link(
    {},
    {
      tag: [Index(), key(String, 2)],
      deleted: DeletedAt(),
      parent: ManyToOne(() => Post, { by: 'post', onDelete: 'cascade' }),
    },
  );
  const store: any = await (await sandbox()).open([Post, Link]);
  const [posts, links] = [store.repository(Post), store.repository(Link)];
  await posts.insert({ id: 7 });
  await links.insertMany([id, { post: 7, tag: 'b' }]);
  await links.softDelete(id);
  const counts = (where) =>
    Promise.all([false, true].map((withDeleted) => links.count({ where, withDeleted })));
  expect(await counts({ post: 7 })).toEqual([1, 2]);
  expect(await counts({ post: { gt: 0 }, tag: { gt: 'a' } })).toEqual([1, 2]);
  expect(await counts({ tag: id.tag })).toEqual([0, 1]);
  expect(await counts(id)).toEqual([0, 1]);
  expect((await posts.findById(7, { include: ['links'] })).links).toMatchObject([{ tag: 'b' }]);
  await posts.delete(7);
  await expectClean(store, 0);
});

test('a generated field and a relation to such a parent are refused', () => {
  const Link = link();
  const Child = define({ by: { type: Number }, link: ManyToOne(() => Link, { by: 'by' }) });
  expect(() => buildEntities([Link, Child])).toThrow(/link, whose key has several fields/);
  const generated = link({}, { tag: PrimaryKey({ type: String, generate: 'uuid' }) });
  expect(() => buildEntities([generated])).toThrow(/cannot be generated/);
});

test('a hook may complete the key, and an expired record leaves no entry', async () => {
  @Entity('visit')
  class Visit {
    @PrimaryKey user: number;
    @PrimaryKey day: string;
    @Index({ text: true }) @Field({ type: String }) page = 'home';
    @BeforeInsert complete() {
      this.day ??= 'today';
    }
    @AfterInsert fail() {
      if (this.user === 2) throw new Error();
    }
  }
  const { links: visits, store, client } = await setUp(Visit);
  await visits.upsert({ user: 1 });
  await visits.upsert({ user: 1, page: 'home again' });
  const second = { user: 2, day: 'today' };
  await expect(visits.insert({ user: 2 })).rejects.toMatchObject({ id: second });
  await visits.expire(second, 0.001);
  while (await client.exists(visits.keyOf(second)));
  expect(await visits.find({ search: 'home' })).toEqual([
    { user: 1, day: 'today', page: 'home again' },
  ]);
  await expectClean(store, 1);
});

test('a migration keeps ids, and reports them as objects', async () => {
  const { links, open } = await setUp(link());
  const other = { post: 8, tag: 'a' };
  await links.insertMany([
    { ...id, rank: 1 },
    { ...other, rank: 1 },
  ]);
  const swapped = entity('link', { tag: key(String, 2), post: key(Number, 1) });
  await expect(open([swapped])).rejects.toThrow(/from post and tag to tag and post/);
  const rank = [Index({ unique: true, name: 'one' }), { type: 'int', optional: true }];
  await expect(open([link({}, { rank })])).rejects.toThrow(JSON.stringify(other));

  const Next = link({ storage: 'protobuf', partitions: 2, schemaVersion: 1 }, tenant);
  const next = await open([Next], { migrating: true });
  const migrate = (up) => next.migrate({ transforms: [{ entity: Next, version: 1, up }] });
  const moved = await migrate((record) => ({ ...record, shop: 'acme', tag: 'a' }));
  expect(moved.problems).toMatchObject([{ id, message: expect.stringMatching(/must keep/) }]);
  expect((await migrate(({ rank }) => ({ rank, shop: 'acme' }))).problems).toEqual([]);
  expect(
    await next
      .scope('acme')
      .repository(Next)
      .find({ where: { rank: 1 } }),
  ).toMatchObject([id, other]);
  await expectClean(next, 2);
});

test('an import takes the key from the record, or from its Redis key', async () => {
  const Link = link();
  const { links, store, client, prefix } = await setUp(Link);
  await client.hset(`${prefix}:old:7:a`, { rank: 1 });
  await client.hset(`${prefix}:old:55`, { post: 8, tag: 'b' });
  await client.hset(`${prefix}:old:9:c`, { post: 1 });
  const report = await importRecords(store, Link, {
    layout: 'hash',
    pattern: `${prefix}:old:{id...}`,
  });
  expect(report.rejections).toMatchObject([{ id: '9:c' }]);
  expect(await links.find()).toEqual([
    { post: 7, tag: 'a', rank: 1 },
    { post: 8, tag: 'b' },
  ]);
});

test('check and the command line name a record by its key', async () => {
  const { links, store, client, prefix } = await setUp(link());
  await links.insert({ post: 7, tag: 'a', rank: 1 });
  const env = { REDIS_URL: standaloneUrl(), KEYWRIGHT_PREFIX: prefix };
  const { stdout } = await keywright(['get', 'link', '7,a', '{"post":7,"tag":"a"}', '--json'], {
    env,
  });
  expect(stdout.match(/"rank":1/g)).toHaveLength(2);
  await client.del(links.keyOf({ post: 7, tag: 'a' }));
  expect((await keywright(['check'], { env })).stdout).toContain('{"post":7,"tag":"a"}');
  expect((await store.check({ repair: true })).problems[0].id).toEqual({ post: 7, tag: 'a' });
  await expectClean(store, 0);
});
