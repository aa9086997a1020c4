import { execFileSync } from 'node:child_process';
import { Exclude, Expose, instanceToPlain, plainToInstance } from 'class-transformer';
import { CreatedAt, Entity, Field, Index, PrimaryKey, UpdatedAt, Version } from 'keywright';
import { until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { Contact, FORMATS, ids, range, refused, shop } from '../../support/shop';

const LISI = { id: 9, email: 'lisi@163.com', tags: ['a'], contact: { mail: 'm' } };

test('a hash has the documented keys and readable fields', async () => {
  const { users, client, prefix, keys } = await shop();
  await users.insert(LISI);
  const base = `${prefix}:{user}:`;
  expect(users.keyOf(9)).toBe(`${base}id:9`);
  const fields = Object.entries(await client.hgetall(`${base}id:9`));
  expect(Object.fromEntries(fields.filter(([name]) => !name.startsWith('_')))).toEqual({
    id: '9',
    email: 'lisi@163.com',
    country: 'CN',
    score: '0',
    tags: '["a"]',
    'contact.mail': 'm',
  });
  expect(await client.get(`${base}email:lisi@163.com`)).toBe('9');
  for (const key of (await keys()).filter((one) => !one.includes(':meta:'))) {
    if (key.startsWith(`${base}idx:`)) expect(await client.type(key)).toBe('zset');
    else expect([`${base}id:9`, `${base}email:lisi@163.com`]).toContain(key);
  }
});

test.each([
  [{}, 'a:b c', /:\{user\}:id:a%3Ab%20c$/],
  [{ partitions: 4 }, '9', /:\{user\.[0-3]\}:id:9$/],
  [{ group: 'sales' }, '9', /:\{sales\}:user:id:9$/],
])('the key of a record with %j', async (options, id, pattern) => {
  const { users, client } = await shop(options, { idType: String });
  await users.insert({ id });
  expect(users.keyOf(id)).toMatch(pattern);
  expect(await client.hget(users.keyOf(id), 'id')).toBe(id);
});

test('a compound unique value has a level for each field, and may ignore case', async () => {
  @Entity('seat')
  @Index(['hall', 'place'], { unique: true, caseInsensitive: ['hall', 'place'], name: 'spot' })
  class Seat {
    @PrimaryKey id: number;
    @Field() hall: string;
    @Field({ optional: true, nullable: true }) place?: string;
  }
  const { open, client, prefix } = await sandbox();
  const seats = (await open([Seat])).repository(Seat);
  const places = [['É:b', 'c'], ['É', 'b:c'], ['x'], ['x'], ['x', null], ['x', null]];
  await seats.insertMany(places.map(([hall, place], id) => ({ id, hall, place })));
  expect(await client.get(`${prefix}:{seat}:spot:é%3Ab:c`)).toBe('0');
  const where = { hall: 'e\u0301', place: 'B:C' };
  await refused(seats.insert({ id: 9, ...where }), 'UniqueViolationError', { ownerId: 1 });
  expect(await seats.findOne({ where })).toEqual({ id: 1, hall: 'É', place: 'b:c' });
});

test('protoc decodes a stored blob', async () => {
  const { users, client } = await shop({ storage: 'protobuf' });
  await users.insert(LISI);
  const input = await client.getBuffer(users.keyOf(9));
  const flags = [`-I${__dirname}`, '--decode=User', 'user.proto'];
  const text = execFileSync('protoc', flags, { input }).toString().replace(/\s+/g, ' ');
  expect(text).toContain(
    'id: 9 email: "lisi@163.com" country: "CN" score: 0 tags: "a" contact { mail: "m" }',
  );
});

describe.each(FORMATS)('%s', (_, options) => {
  async function openTwice(target) {
    const { open } = await sandbox();
    const stores = [await open([target]), await open([target])];
    return stores.map((store): any => store.repository(target));
  }

  test.each([
    ['uuid', String, /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/],
    ['sequence', Number, /^[1-9]\d*$/],
    ['sequence', BigInt, /^[1-9]\d*$/],
  ])('generated ids are distinct: %s %p', async (generate: any, type: any, pattern) => {
    @Entity('item', options)
    class Item {
      @PrimaryKey({ tag: 1, type, generate }) id: any;
    }
    const both = await openTwice(Item);
    await both[0].insertMany(range(20).map((i) => ({ id: type(i + 1) })));
    const made = ids(await Promise.all(range(60).map((i) => both[i % 2].insert({}))));
    made.push((await both[0].save(new Item())).id, (await both[1].upsert({})).id);
    for (const id of made)
      expect([typeof id, `${id}`]).toEqual([typeof type(1), expect.stringMatching(pattern)]);
    expect([new Set(made).size, await both[0].count()]).toEqual([62, 82]);
  });

  test('each write raises the version and moves only the date of the update', async () => {
    @Entity('item', options)
    class Item {
      @PrimaryKey({ tag: 1 }) id: number;
      @Field({ tag: 2 }) a: number = 0;
      @Field({ tag: 3 }) b: number = 0;
      @Version({ tag: 4 }) version: number;
      @CreatedAt({ tag: 5 }) created: Date;
      @UpdatedAt({ tag: 6 }) updated: Date;
    }
    const [items, others] = await openTwice(Item);
    let last = await items.insert({ id: 1 });
    expect(last.created).toEqual(last.updated);
    const stale = await others.findById(1);
    for (const write of [
      () => items.save(Object.assign(last, { a: 1 })),
      () => items.update(1, { a: 2 }),
      () => items.update(1, (item) => void item.a++),
      () => items.increment(1, 'a'),
      () => items.updateMany({ where: { id: 1 } }, { a: 7 }),
      () => items.replace({ id: 1, a: 8, created: new Date(0) }),
    ]) {
      const { version, updated } = last;
      await until('the clock has moved', () => Date.now() > updated.getTime());
      await write();
      last = await items.findById(1);
      expect(last).toMatchObject({ version: version + 1, created: stale.created });
      expect(last.updated.getTime()).toBeGreaterThan(updated.getTime());
    }
    await refused(others.save(Object.assign(stale, { b: 1 })), 'ConflictError');
    await refused(others.update(1, { b: 1, version: stale.version }), 'ConflictError');
    await Promise.all(range(10).map(() => items.increment(1, 'a')));
    expect((await items.findById(1)).version).toBe(last.version + 10);
  });

  test('class-transformer shapes the boundary and not what is stored', async () => {
    @Entity('account', options)
    class Account {
      @PrimaryKey({ tag: 1 }) id: number;
      @Exclude({ toPlainOnly: true }) @Field({ tag: 2 }) password: string;
      @Expose({ name: 'full_name' }) @Field({ tag: 3 }) name: string;
      @Field({ tag: 4, type: () => Contact }) contact: Contact;
    }
    const [accounts, others] = await openTwice(Account);
    const shown = { id: 1, full_name: 'Lisi', contact: { mail: 'm' } };
    const account = plainToInstance(Account, { ...shown, password: 'p' });
    expect(account.contact).toBeInstanceOf(Contact);
    await accounts.save(account);
    const loaded = await others.findById(1);
    expect(loaded).toEqual({ id: 1, password: 'p', name: 'Lisi', contact: { mail: 'm' } });
    expect(instanceToPlain(loaded)).toEqual(shown);
  });
});
