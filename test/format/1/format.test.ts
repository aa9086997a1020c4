/** Data stored in format 1 must open whole. If this fails, mend the code and not the fixture. */
import { importRecords } from 'keywright';
import { ack, brief, take } from '../../orm/events/reading';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { load } from '../commands';
import { Customer, entities, expiring, Order, Post, Reading, samples } from './classes';
import { structuresOf, Tag, User } from './classes';

const [FULL, EMPTY, ODD] = ['eu:west 7', '\0', '50%'];

const stored = {
  [FULL]: {
    login: 'Li*Si',
    text: 'a\u0000b \u{1f600}',
    ratio: 21.5,
    count: 4097,
    flag: true,
    big: 2n ** 53n + 3n,
    at: new Date(1714564800001),
    bytes: Buffer.from([0xc3, 0x28, 0xfe]),
    extra: { list: [1, null, 'x'] },
    grade: 'low',
    tags: ['a|b', 'c,d'],
    place: { city: '北京', floor: 0 },
    visits: [{ city: 'Oslo' }, { city: 'Lima', floor: -2 }],
    grid: [[1, -2], []],
    codes: [Buffer.from('00', 'hex'), Buffer.from('ff', 'hex')],
  },
  [EMPTY]: {
    login: '',
    text: null,
    ratio: -Infinity,
    count: -65,
    flag: false,
    big: -9223372036854775808n,
    at: new Date(-14182940000),
    bytes: Buffer.from(''),
    extra: null,
    grade: 3,
    tags: [],
    visits: [],
    codes: [],
  },
  [ODD]: {
    login: 'Zoe\u0308',
    text: '\\N',
    ratio: -0,
    count: 0,
    flag: false,
    big: 0n,
    at: new Date(0),
    bytes: Buffer.from('\x01'),
    grade: '10',
    tags: [''],
    codes: [],
  },
};

/** A filter, the index that serves it, and the ids that it finds. */
const lookups: [object, string, string[]][] = [
  [{ id: { startsWith: 'eu:' } }, 'id', [FULL]],
  [{ login: 'ZO\u00cb' }, 'login', [ODD]],
  [{ login: '' }, 'login', [EMPTY]],
  [{ login: { startsWith: 'LI*' } }, 'login', [FULL]],
  [{ text: { startsWith: 'a\0b \u{1f600}' } }, 'text', [FULL]],
  [{ text: null }, 'text', [EMPTY]],
  [{ ratio: 21.5 }, 'ratio', [FULL]],
  [{ ratio: { lte: 0 } }, 'ratio', [EMPTY, ODD]],
  [{ count: { gte: -65, lt: 0 } }, 'n', [EMPTY]],
  [{ big: { gt: 9007199254740994n } }, 'big', [FULL]],
  [{ at: { lt: new Date(0) } }, 'at', [EMPTY]],
  [{ bytes: Buffer.from('c328fe', 'hex') }, 'bytes', [FULL]],
  [{ grade: { in: [3, '10'] } }, 'grade', [EMPTY, ODD]],
  [{ tags: { has: '' } }, 'tags', [ODD]],
  [{ 'place.city': '北京' }, 'place.city', [FULL]],
  [{ 'visits.city': { has: 'Lima' } }, 'visits.city', [FULL]],
  [{ codes: { has: Buffer.from([255]) } }, 'codes', [FULL]],
  [{ flag: false, count: { gt: -65 } }, 'flag_n', [ODD]],
  [{ flag: true, tags: { has: 'c,d' } }, 'flag_tags', [FULL]],
  [{ text: '\\N', at: new Date(0) }, 'text_at', [ODD]],
];

const idsOf = (found) => found.map(({ id }) => id);
const upTo = (last) => Array.from({ length: last }, (_, i) => i + 1);
const taken = { name: 'UniqueViolationError' };
const THIRTY_YEARS = 1e9;

describe.each(topologies)('format 1 on %s', (topology) => {
  async function open() {
    const box = await sandbox(topology);
    await load(box.client, 1, box.prefix);
    const store = await box.open(entities);
    const clean = async () => expect((await store.check()).problems).toEqual([]);
    return { box, store, clean, of: (target) => store.repository(target) as any };
  }

  test('it opens with no change to a schema but its rules, checks clean, and can be emptied', async () => {
    const { box, store, of } = await open();
    const untouched = await sandbox(topology);
    await load(untouched.client, 1, untouched.prefix);
    const schemas = async ({ client, keys }) => {
      const found = (await keys()).filter((key) => /:schema$/.test(key));
      return Promise.all(found.map(async (key) => JSON.parse(await client.get(key))));
    };
    const rules = {
      customer: { referencedBy: ['order'] },
      order: { relations: [{ field: 'customerId', parent: 'customer', onDelete: 'cascade' }] },
    };
    const withRules = (entry) => {
      const added = rules[entry.schema.name];
      // A schema that is stored again takes the classes' page setting, which is now the default.
      const schema = { ...entry.schema, ...added, pages: 'compact' };
      const history = {
        ancestors: expect.any(Array),
        declaredAt: expect.any(Object),
        minEpoch: entry.epoch,
      };
      return added ? { schema, format: 2, epoch: expect.any(Number), ...history } : entry;
    };
    expect(await schemas(box)).toEqual((await schemas(untouched)).map(withRules));
    expect(await schemas(box)).toHaveLength(12);
    expect(await store.check()).toEqual({ records: 61, problems: [] });

    // Only if today's code spells each entry as the fixture does, does a delete remove them all.
    await store.check({ repair: true });
    for (const target of entities) await of(target).deleteAll();
    for (const target of entities) expect(await of(target).count()).toBe(0);
    await store.close();
    const bookkeeping = /:meta:(?!note)|\{[a-zA-Z]+\.[a-z]+\}|:@map/;
    expect((await box.keys()).filter((key) => !bookkeeping.test(key))).toEqual([]);
  });

  test.each(samples)('every type and index of %p', async (target) => {
    const { of, clean } = await open();
    const things = of(target);
    for (const [id, fields] of Object.entries(stored))
      expect(await things.findById(id)).toEqual({ id, ...fields });
    for (const [where, index, ids] of lookups) {
      const [branch] = (await things.explain({ where })).branches;
      const found = idsOf(await things.find({ where })).sort();
      expect([where, branch.index, found]).toEqual([where, index, ids]);
    }
    for (const field of ['ratio', 'count', 'big', 'at', 'bytes', 'grade', 'text', 'id'])
      expect(idsOf(await things.find({ orderBy: { [field]: 'desc' } }))).toEqual([
        FULL,
        ODD,
        EMPTY,
      ]);

    const next = { ...stored[EMPTY], id: 'new', login: 'new' };
    await expect(things.insert({ ...next, login: 'li*si' })).rejects.toMatchObject(taken);
    await expect(things.insert({ ...next, login: '' })).rejects.toMatchObject({ ownerId: EMPTY });
    await things.insert(next);
    await things.update(FULL, { login: 'other', tags: ['c,d', 'e'], 'place.city': 'Xian' });
    expect(await things.increment(ODD, 'count', 2)).toBe(2);
    expect(idsOf(await things.find({ where: { tags: { has: 'e' } } }))).toEqual([FULL]);
    await clean();
  });

  test('partitions, their reservations, and the marks of an import', async () => {
    const { box, store, of, clean } = await open();
    const users = of(User);
    expect(idsOf(await users.find({ orderBy: { email: 'asc' } }))).toEqual([9, 1, 2, 3, 4, 5]);
    for (const id of upTo(5))
      expect(await users.findOne({ where: { email: `u${id}@example.com` } })).toMatchObject({ id });
    expect(await users.findOne({ where: { email: 'u6@example.com' } })).toBeNull();
    await expect(users.insert({ id: 7, email: 'u1@example.com' })).rejects.toMatchObject(taken);
    await users.insert({ id: 7, email: 'u6@example.com' });
    for (const id of [...upTo(5), 10, 12, 18]) {
      const label = `t${id}`;
      expect(await of(Tag).findOne({ where: { label } })).toEqual({ id: BigInt(id), label });
    }
    await of(Tag).update(1n, { label: 'first' });

    // A mark holds a hash of its source's whole key, so this one has no prefix of the test's.
    const source = 'old:user:9';
    await users.delete(9);
    await box.client.hset(source, 'email', 'lisi@163.com');
    const report = await importRecords(store, User, { layout: 'hash', pattern: 'old:user:{id}' });
    await box.client.del(source);
    expect(report).toMatchObject({ imported: 0, skipped: 1 });
    await clean();
  });

  test('a group with a relation, a sequence and events', async () => {
    const { of, clean } = await open();
    const orders = of(Order);
    const { orders: own } = await of(Customer).findById(1, { include: ['orders'] });
    expect(own).toMatchObject([{ id: 1, customerId: 1, status: 'paid', version: 2 }]);
    expect(await orders.insert({ customerId: 1 })).toMatchObject({ id: 3, version: 1 });
    expect(await orders.update(1, { status: 'sent' })).toMatchObject({ version: 3 });

    const events = await take(await orders.events({ from: 'start' }), 6);
    const all = ['insert 1', 'insert 2', 'update 1', 'delete 2', 'insert 3', 'update 1'];
    expect(brief(events)).toEqual(all);
    expect(events[2].entity).toEqual(own[0]);
    expect(events[2].changed).toEqual(expect.arrayContaining(['status', 'version']));
    expect(brief(await take(await orders.consume({ group: 'mail' }), 5, ack))).toEqual(
      all.slice(1),
    );

    await of(Customer).delete(1);
    expect(await orders.count()).toBe(0);
    await clean();
  });

  test.each(expiring)('a live and an expired record of %p', async (target) => {
    const { of, clean } = await open();
    const things = of(target);
    expect(await things.find()).toEqual([{ id: 'live', token: 'a' }]);
    expect(await things.findOne({ where: { token: 'b' } })).toBeNull();
    expect(await things.count()).toBe(1);
    await things.update('live', { token: 'b' });
    expect(await things.ttl('live')).toBeGreaterThan(THIRTY_YEARS);
    const events = await take(await things.events({ from: 'start' }), 4);
    expect(brief(events)).toEqual(['insert live', 'insert gone', 'expire gone', 'update live']);
    await clean();
  });

  test('an index of several levels', async () => {
    const { box, of, clean } = await open();
    const readings = of(Reading);
    expect((await box.keys()).filter((key) => /reading\}:idx:id:1/.test(key))).toHaveLength(4);
    expect(idsOf(await readings.find({ orderBy: { id: 'asc' } }))).toEqual(upTo(30));
    expect(await readings.count({ where: { id: { gt: 7, lte: 28 } } })).toBe(21);
    await readings.insertMany(upTo(300).map((id) => ({ id: 30 + id })));
    expect(idsOf(await readings.find({ orderBy: { id: 'asc' } }))).toEqual(upTo(330));
    await clean();
  });

  test('a schema with a default, a kept field, a transform and an unbuilt index', async () => {
    const { box, store, of, clean } = await open();
    const posts = of(Post);
    const query = { where: { title: 'Keys!' } };
    await expect(posts.find(query)).rejects.toMatchObject({ name: 'UnindexedQueryError' });
    await store.migrate({ transforms: [{ entity: Post, version: 1, up: () => ({}) }] });
    expect(await posts.find(query)).toEqual([{ id: 1, title: 'Keys!', views: 7 }]);
    await posts.upsert({ id: 1, title: 'Locks' });
    expect(await box.client.hget(posts.keyOf(1), 'draft')).toBe('true');
    await clean();
  });

  test('the ten structures', async () => {
    const all: any = structuresOf((await open()).store);
    expect(await all.settings.get('site')).toEqual({ theme: 'dark' });
    expect(await all.settings.ttl('site')).toBeGreaterThan(THIRTY_YEARS);
    expect(await all.places.get(1)).toEqual({ city: 'Oslo', floor: 3 });
    expect(await all.reads.increment('a:b')).toBe(42);
    expect(await all.numbers.next()).toBe(1010);
    expect(await all.locks.tryAcquire(7)).toBeNull();
    expect((await all.locks.acquire(8)).fence).toBeGreaterThan(1);
    expect(await all.carts.increment(9, 'green tea')).toBe(4);

    await all.feeds.push(9, new Date(2000));
    expect((await all.feeds.range(9)).map(Number)).toEqual([2000, 1000, 0]);

    expect([await all.jobs.size('mail'), await all.jobs.pending('mail')]).toEqual([2, 1]);
    const message = await all.jobs.take('mail');
    expect([message.value, await message.ack()]).toEqual([{ to: 'bo' }, true]);

    await all.follows.addMany('B', ['c', 'd']);
    expect((await all.follows.union('A', 'B')).sort()).toEqual(['b', 'c', 'd']);

    const day = all.news.at(new Date('2026-03-09T23:59Z'));
    await day.increment('world', 'election', 3);
    expect(await day.top('world', 5)).toEqual([
      { member: 'election', score: 6, rank: 1 },
      { member: 'comet', score: 5.5, rank: 2 },
    ]);

    await all.visitors.addMany('monday', ['bo', 'di']);
    expect(await all.visitors.count('monday')).toBe(4);
  });
});
