import { AsyncLocalStorage } from 'node:async_hooks';
import {
  AfterUpdate,
  BeforeDelete,
  BeforeUpdate,
  Entity,
  Field,
  ManyToOne,
  PrimaryKey,
} from 'keywright';
import { range, refused, shop } from '../../support/shop';
import { sandbox } from '../../support/store';

const fail = () => Promise.reject(new RangeError('no'));

describe('what a call leads to', () => {
  test('joins the transaction, if its function has returned meanwhile', async () => {
    const { store, users, others } = await shop();
    await users.insert({ id: 1 });
    let runs = 0;
    await store.transaction(async () => {
      runs++;
      void users.findById(1).then((user) => users.save(Object.assign(user, { score: 1 })));
      void users.count().then(() => users.insert({ id: 2 }));
    });
    expect([runs, (await others.findById(1)).score, await others.exists(2)]).toEqual([1, 1, true]);
  });

  test('fails the transaction, if it fails', async () => {
    const { store, users } = await shop();
    const body = async () => {
      await users.insert({ id: 1 });
      void users
        .exists(2)
        .then(() => users.update(2, { score: 1 }))
        .catch(() => {});
    };
    await refused(store.transaction(body), 'NotFoundError');
    expect(await users.count()).toBe(0);
  });

  test.each(['count', 'find', 'findPage'])('is refused after %s, if it threw', async (query) => {
    const { store, users } = await shop();
    let branch;
    const body = () => {
      branch = users[query](query === 'count' ? {} : { limit: 1 });
      return Promise.all([fail(), (branch = branch.then(() => users.insert({ id: 1 })))]);
    };
    await refused(store.transaction(body), 'RangeError');
    await refused(branch, 'ValidationError');
    await store.transaction(async () => {
      await refused(store.transaction(body), 'RangeError');
      await refused(branch, 'ValidationError');
    });
    expect(await users.count()).toBe(0);
  });
});

describe('update functions in a transaction', () => {
  test('write once each, and in the order of the calls', async () => {
    const { store, users } = await shop();
    await users.insertMany([{ id: 1, bio: '' }, { id: 2 }]);
    const append = (letter) =>
      users.update(1, async (user) => {
        await users.increment(2, 'score');
        user.bio += letter;
      });
    await store.transaction(() => Promise.all([...'abc'].map(append)));
    expect(await users.findByIds([1, 2])).toMatchObject([{ bio: 'abc' }, { score: 3 }]);
  });

  test('write once, when a patch comes between', async () => {
    const { store, users } = await shop();
    await users.insertMany([{ id: 1 }, { id: 2 }]);
    const slow = async (user) => {
      await users.increment(2, 'score');
      user.score += 10;
    };
    await store.transaction(async () => {
      await users.findById(1);
      const updated = users.update(1, slow);
      await store.outsideTransaction(() => Promise.resolve());
      await Promise.all([updated, users.increment(1, 'score')]);
    });
    expect(await users.findByIds([1, 2])).toMatchObject([{ score: 11 }, { score: 1 }]);
  });

  test('are not overtaken by a later patch or delete', async () => {
    const { store, users } = await shop();
    await users.insertMany([{ id: 1 }, { id: 2 }]);
    const set = async (user) => void (user.score = 1);
    await store.transaction(() =>
      Promise.all([
        users.update(1, set),
        users.update(1, { score: 2 }),
        users.update(2, set),
        users.delete(2),
      ]),
    );
    expect(await users.findByIds([1, 2])).toMatchObject([{ score: 2 }, null]);
  });

  test('that share a record do not conflict with each other', async () => {
    const { store, users } = await shop({ ttl: 600 }, { policy: { maxAttempts: 1 } });
    await users.insertMany(range(6).map((id) => ({ id })));
    const count = async (user) => void (user.score = await users.increment(5, 'score'));
    await store.transaction(async () => {
      await Promise.all(range(5).map((id) => users.update(id, count)));
      await Promise.all(range(5).map((stock) => users.upsert({ id: 5, stock })));
    });
    expect(await users.findById(5)).toMatchObject({ score: 5, stock: 4 });
  });

  test('are refused if they keep writing their own record', async () => {
    const { store, users } = await shop({}, { policy: { maxAttempts: 5 } });
    await users.insert({ id: 1 });
    const change = async (user) => {
      await users.increment(1, 'score');
      user.bio = 'x';
    };
    const message = expect.stringContaining('do not write its record');
    await refused(
      store.transaction(() => users.update(1, change)),
      'ConflictError',
      { message },
    );
    expect((await users.findById(1)).score).toBe(0);
  });
});

test('hooks in a transaction run once for each write, in their caller’s context', async () => {
  const caller = new AsyncLocalStorage();
  const seen = [];
  @Entity('account')
  class Account {
    @PrimaryKey id: number;
    @Field() balance: number = 0;
    @BeforeUpdate async count() {
      seen.push(`before ${caller.getStore()}`);
      await audit.increment('updates');
    }
    @AfterUpdate note() {
      seen.push(`after ${caller.getStore()}`);
    }
  }
  const store = await (await sandbox()).open([Account]);
  const [accounts, audit] = [store.repository(Account), store.counter('audit')];
  await accounts.insert({ id: 1 });
  await store.transaction(() =>
    Promise.all(range(10).map((n) => caller.run(n, () => accounts.increment(1, 'balance')))),
  );
  expect([await audit.get('updates'), (await accounts.findById(1)).balance]).toEqual([10, 10]);
  expect(seen).toEqual(['before', 'after'].flatMap((hook) => range(10).map((n) => `${hook} ${n}`)));
});

test('a record that a cascade reaches by two paths runs its hook once', async () => {
  let runs = 0;
  @Entity('author')
  class Author {
    @PrimaryKey id: number;
  }
  @Entity('post')
  class Post {
    @PrimaryKey id: number;
    @Field() authorId: number;
    @Field({ optional: true }) replyTo?: number;
    @ManyToOne(() => Author, { by: 'authorId', onDelete: 'cascade' }) author?: any;
    @ManyToOne(() => Post, { by: 'replyTo', onDelete: 'cascade' }) parent?: any;
    @BeforeDelete async count() {
      runs++;
    }
  }
  const store = await (await sandbox()).open([Author, Post]);
  const [authors, posts] = [store.repository(Author), store.repository(Post)];
  await authors.insert({ id: 1 });
  for (const id of range(20))
    await posts.insert({ id, authorId: 1, replyTo: id ? id - 1 : undefined });
  await authors.delete(1);
  expect([runs, await posts.count()]).toEqual([20, 0]);
});

test('findOrInsert of one value, twice at once in a transaction, inserts once', async () => {
  const { store, users } = await shop();
  const find = (id) => users.findOrInsert({ where: { email: 'a' } }, { id });
  const found = await store.transaction(() => Promise.all([1, 2].map(find)));
  expect(found.map(({ entity, created }) => [entity.id, created])).toEqual([
    [1, true],
    [1, false],
  ]);
  expect(await users.count()).toBe(1);
});

test('updateMany says where its patch goes', async () => {
  const { users } = await shop();
  const message = expect.stringContaining('updateMany({ where }, patch)');
  await refused(users.updateMany({ where: { id: 1 }, data: {} }), 'ValidationError', { message });
});
