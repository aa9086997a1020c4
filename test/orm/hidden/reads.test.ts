import { instanceToPlain } from 'class-transformer';
import { IsEmail, MinLength, validate } from 'class-validator';
import {
  AfterLoad,
  Entity,
  Field,
  Index,
  ManyToOne,
  OneToMany,
  PartitionKey,
  PrimaryKey,
} from 'keywright';
import { z } from 'zod';
import { range } from '../../support/shop';
import { sandbox } from '../../support/store';
import { take } from '../events/reading';
import { Card, data, defineUser, expectConcealed, expectNoSecret, failure, whole } from './users';

describe.each([{}, { storage: 'protobuf' }, { cache: { max: 9 } }])('%j', (options) => {
  let User, box, store, users;
  beforeEach(async () => {
    User = defineUser({ ...options, events: { values: true } });
    box = await sandbox();
    store = await box.open([User]);
    users = store.repository(User);
    await users.insert(data());
  });

  test('no read or write returns a hidden field', async () => {
    const where = { name: 'u1' };
    for (const call of [
      () => users.findById(1),
      () => users.findById(1, { touch: 60 }),
      () => users.findById(1).then(instanceToPlain),
      () => users.findById(1, { select: ['profile', 'cards'] }),
      () => users.findByIds([1]),
      () => users.findOne({ where }),
      () => users.find({ where: { reset: 'SECRET reset 1' }, orderBy: { pin: 'asc' } }),
      () => users.findAndCount({ where }),
      () => users.findPage({ limit: 1 }),
      () => take(users.iterate(), 1),
      () => store.transaction(() => users.findById(1)),
      () => users.insert(data(2)),
      () => users.insertMany([data(3)]),
      () => users.findOrInsert({ where: { id: 4 } }, data(4)),
      () => users.upsert(data(5)),
      () => users.replace(data(5)),
      () => users.update(1, { hash: 'SECRET new' }),
      () => users.update(1, (user) => void (user.hash += '!')),
      () => users.save(Object.assign(new User(), data(6))),
    ]) {
      const result = await call();
      expect(JSON.stringify(result)).toContain('Graz');
      expectConcealed(result);
    }
    expect((await whole(users)).hash).toBe('SECRET new!');
  });

  test('select gives the hidden fields that it names, and no other', async () => {
    expect(await whole(users)).toEqual(data());
    const select = ['hash', 'profile', 'cards.token'];
    const expected = { id: 1, hash: 'SECRET hash', profile: { city: 'Graz' }, cards: data().cards };
    expect(await users.find({ select })).toEqual([expected]);
    expect(await users.findOne({ where: { name: 'u1' }, select })).toEqual(expected);
    expect(await take(users.iterate({ select }), 1)).toEqual([expected]);
    await expect(users.find({ select: ['profile.city'] })).rejects.toThrow('top-level fields');
  });

  test('events hold none, in Redis either, and writing one back erases none', async () => {
    await users.update(1, { hash: 'SECRET new', team: 'b' });
    await store.transaction(() => users.insert(data(2)));
    await users.delete(2);
    const events = await take(await users.events({ from: 'start' }), 4);
    expect(events[1]).toMatchObject({ changed: ['team'], entity: { profile: { city: 'Graz' } } });
    expectConcealed(events);
    const stream = (await box.keys()).find((key) => key.endsWith('events'));
    expectConcealed(await box.client.xrange(stream, '-', '+'));
    await users.replace(events[0].entity);
    expect(await whole(users)).toEqual({ ...data(), hash: 'SECRET new' });
  });

  test('no cursor or aggregate gives one away', async () => {
    await users.insertMany(range(4).map((i) => data(i + 2)));
    for (const where of [{ team: 'a' }, { reset: { startsWith: 'S' } }]) {
      const ids: number[] = [];
      for (let cursor; cursor !== null;) {
        const page = await users.findPage({ where, limit: 2, cursor });
        ids.push(...page.items.map(({ id }) => id));
        ({ cursor } = page);
        expectNoSecret(Buffer.from(cursor ?? '', 'base64url').toString());
      }
      expect(ids).toEqual([1, 2, 3, 4, 5]);
    }
    for (const call of [
      () => users.findPage({ orderBy: { reset: 'asc' }, limit: 2 }),
      () => users.findPage({ orderBy: { team: 'asc', 'profile.ssn': 'asc' }, limit: 2 }),
      () => users.aggregate({ groupBy: ['hash'] }),
      () => users.aggregate({ max: ['profile.ssn'] }),
    ]) {
      await expect(call()).rejects.toThrow('is hidden');
    }
    expect(await users.aggregate({ where: { reset: 'SECRET reset 2' } })).toMatchObject([
      { count: 1 },
    ]);
  });

  test('no error holds one', async () => {
    for (const call of [
      () => users.update(1, { hash: 'SECRET \ud800' }),
      () => users.update(1, { 'profile.ssn': ['SECRET'] }),
      () => users.update(1, { cards: data().cards[0] }),
      () => users.update(1, { cards: [...data().cards, null] }),
      () => users.update(data(), {}),
      () => users.insertMany([{ ...data(2), hash: ['SECRET'] }, [data(3)], data(1)]),
      () => users.find({ where: { reset: { like: 'SECRET' } } }),
      () => users.find({ where: [{ reset: 'SECRET' }] }),
      () => take(users.iterate({ where: { reset: ['SECRET'] } }), 1),
      () => users.delete(1, { if: { hash: 'SECRET other' } }),
    ]) {
      expectNoSecret(await failure(call()));
    }
    expect(await failure(users.update(1, { name: 7 }))).toMatchObject({ field: 'name', value: 7 });
  });

  test('caching a loaded entity stores none', async () => {
    const cache = store.cache('users', { type: () => User, ttl: 60 });
    await cache.set('1', await users.findById(1));
    expect(await cache.get('1')).toMatchObject({ name: 'u1', profile: { city: 'Graz' } });
    expectNoSecret(await cache.get('1'));
  });
});

test('@AfterLoad sees one, and include gives none', async () => {
  @Entity('author')
  class Author {
    @PrimaryKey id: number;
    @Field({ hidden: true }) hash?: string;
    @Field({ optional: true }) size?: number;
    @OneToMany(() => Book, { by: 'authorId' }) books?: any;
    @AfterLoad measure() {
      this.size = this.hash?.length;
    }
  }
  @Entity('book')
  class Book {
    @PrimaryKey id: number;
    @Field authorId: number;
    @Field({ hidden: true }) token?: string;
    @ManyToOne(() => Author, { by: 'authorId' }) author?: any;
  }
  const store = await (await sandbox()).open([Author, Book]);
  const [authors, books] = [store.repository(Author), store.repository(Book)];
  expect(await authors.insert({ id: 1, hash: 'SECRET' })).toEqual({ id: 1, size: 6 });
  await books.insert({ id: 2, authorId: 1, token: 'SECRET' });
  const [book] = await books.find({ include: ['author'] });
  const author = await authors.findById(1, { include: ['books'] });
  expect([book.author.size, author.books[0].id]).toEqual([6, 2]);
  const tree = { author: { include: { books: { select: ['token'], limit: 1 } } } };
  const [selected] = await books.find({ include: tree });
  expect(selected).toEqual({
    ...book,
    author: { id: 1, size: 6, books: [{ id: 2, token: 'SECRET' }] },
  });
  await authors.save(author);
  expectConcealed([book, author]);
  expect((await authors.findById(1, { select: ['hash'] })).hash).toBe('SECRET');
});

test('a validator sees one, and its issues do not show it', async () => {
  const schema = z.any().superRefine((user, context) => {
    context.addIssue({ code: 'custom', path: ['hash'], message: user.hash.slice(0, 7) });
    context.addIssue({ code: 'custom', message: `Refused ${JSON.stringify(user)}` });
    context.addIssue({ code: 'custom', path: ['email'], message: 'Not an address', input: user });
  });
  @Entity('user')
  class User {
    @PrimaryKey id: number;
    @IsEmail() @Field email: string;
    @MinLength(20, { message: '$value is short' }) @Field({ hidden: true }) hash?: string;
  }
  for (const [validator, kept] of [
    [validate, 'email must be an email'],
    [schema, 'Not an address'],
  ] as const) {
    const users = (await (await sandbox()).open([User], { validate: validator })).repository(User);
    const error = await failure(users.insert({ id: 1, email: 'x', hash: 'SECRET hash' }));
    expect(error.message).toContain('user.hash');
    expect(JSON.stringify(error.cause)).toContain(kept);
    expectNoSecret(error);
  }
});

test("neither a partial index's cursor nor a transformer's error gives one away", async () => {
  const transformer = { to: (url) => new URL(url).href, from: (text) => text };
  @Entity('hook')
  @Index(['url'], { where: { active: true } })
  class Hook {
    @PrimaryKey id: number;
    @Field active: boolean = true;
    @Field({ type: String, hidden: true, transformer }) url?: string;
  }
  const hooks = (await (await sandbox()).open([Hook])).repository(Hook);
  await hooks.insertMany(range(3).map((id) => ({ id, url: `key:SECRET${id}` })));
  const { items, cursor } = await hooks.findPage({ where: { active: true }, limit: 1 });
  expectNoSecret([items, Buffer.from(cursor, 'base64url').toString()]);
  expectNoSecret(await failure(hooks.update(1, { url: 'SECRET' })));
});

test('a query across tenants gives only the hidden fields that it selects', async () => {
  @Entity('wallet', { partitions: 2 })
  class Wallet {
    @PartitionKey tenant: string;
    @PrimaryKey id: number;
    @Field({ type: [() => Card] }) cards: Card[];
  }
  const store = await (await sandbox()).open([Wallet]);
  const { cards } = data();
  expectConcealed(await store.scope('acme').repository(Wallet).insert({ id: 1, cards }));
  const all = store.acrossScopes().repository(Wallet);
  expectConcealed(await all.find({ select: ['cards'] }));
  expect(await all.find({ select: ['cards.token'] })).toEqual([{ tenant: 'acme', id: 1, cards }]);
});
