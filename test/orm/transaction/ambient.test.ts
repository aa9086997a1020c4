import { AsyncLocalStorage, executionAsyncId } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { AfterInsert, BeforeInsert, BeforeUpdate, Entity, Field, PrimaryKey } from 'keywright';
import { FORMATS, contents, defineUser, expectClean, ids, range } from '../../support/shop';
import { refused, shop } from '../../support/shop';
import { latch } from '../../structures/setup';
import { sandbox } from '../../support/store';

const fail = () => Promise.reject(new RangeError('no'));

describe.each(FORMATS.slice(0, 2))('%s', (_, options) => {
  let box, store, users, others;
  beforeEach(async () => {
    ({ store, users, others } = box = await shop(options));
    await users.insertMany([1, 2].map((id) => ({ id, email: `u${id}`, stock: 10 })));
  });
  const score = async (id = 1) => (await others.findById(id)).score;

  const writes: [string, () => Promise<unknown>][] = [
    ['insert', () => users.insert({ id: 3 })],
    ['insertMany', () => users.insertMany([{ id: 3 }, { id: 4 }])],
    ['findOrInsert', () => users.findOrInsert({ where: { email: 'u3' } }, { id: 3 })],
    ['upsert', () => users.upsert({ id: 1, bio: 'b' })],
    ['update', () => users.update(1, { bio: 'b' })],
    ['an update function', () => users.update(1, (user) => void user.stock++)],
    ['increment', () => users.increment(1, 'stock')],
    ['save', async () => users.save(Object.assign(await users.findById(1), { bio: 'b' }))],
    ['delete', () => users.delete(1)],
    ['expire', () => users.expire(1, 100)],
    ['touch', () => users.findById(1, { touch: 100 })],
    ['updateMany', () => users.updateMany({ where: { country: 'CN' } }, { bio: 'b' })],
    ['deleteMany', () => users.deleteMany({ where: { country: 'CN' } })],
    ['deleteAll', () => users.deleteAll()],
  ];
  test.each(writes)('%s through the store commits with the transaction only', async (_, write) => {
    const before = await contents(box);
    await refused(
      store.transaction(() => write().then(fail)),
      'RangeError',
    );
    expect(await contents(box)).toEqual(before);
    await store.transaction(async () => {
      await write();
      expect(await contents(box)).toEqual(before);
    });
    expect(await contents(box)).not.toEqual(before);
    expect((await store.check()).problems).toEqual([]);
  });

  test('a write applies once, however often the function runs', async () => {
    let runs = 0;
    await store.transaction(async () => {
      await users.findById(2);
      await users.increment(1, 'score');
      if (++runs < 4) await others.increment(2, 'score');
    });
    expect([runs, await score()]).toEqual([4, 1]);
  });

  test('reads by id or unique value see its writes, and other queries committed data', async () => {
    await store.transaction(async () => {
      await users.insert({ id: 3, email: 'u3' }, { ttl: 50 });
      await users.delete(1);
      expect(await users.findByIds([1, 2, 3])).toMatchObject([null, { id: 2 }, { id: 3 }]);
      expect([await users.exists(1), await users.ttl(3)]).toEqual([false, 50]);
      expect(await users.findOne({ where: { email: 'u1' } })).toBeNull();
      const sorted = { orderBy: { id: 'asc' } };
      expect((await users.findOne({ where: { email: 'u3' }, ...sorted })).id).toBe(3);
      expect((await users.findOne({ where: { country: 'CN' }, ...sorted })).id).toBe(1);
      expect([ids(await users.find(sorted)), await users.count()]).toEqual([[1, 2], 2]);
    });
  });

  test('a bulk change goes by the records as the transaction has left them', async () => {
    const count = await store.transaction(async () => {
      await users.insert({ id: 3 });
      await users.update(1, { country: 'DE' });
      await users.update(2, { bio: 'b' });
      return users.deleteMany({ where: { country: 'CN' } });
    });
    expect([count, ids(await others.find())]).toEqual([2, [1]]);
  });

  test('a nested transaction adds to the outer one', async () => {
    const service = () => store.transaction((tx) => tx.repository(box.User).increment(1, 'score'));
    await store.transaction(async (tx) => {
      await tx.repository(box.User).increment(1, 'score', 100);
      expect([await service(), await score()]).toEqual([101, 0]);
    });
    expect(await score()).toBe(101);
    await refused(
      store.transaction(() => service().then(fail)),
      'RangeError',
    );
    expect(await score()).toBe(101);
  });

  test('a nested one that throws takes back its own writes, through any repository', async () => {
    const user = await users.findById(2);
    await store.transaction(async (tx) => {
      const outer = tx.repository(box.User);
      await users.increment(1, 'score', 100);
      const nested = store.transaction(async () => {
        await outer.increment(1, 'score');
        await users.insert({ id: 3 });
        await users.save(Object.assign(user, { bio: 'b' }));
        await store.transaction(() => users.delete(2));
        await fail();
      });
      await refused(nested, 'RangeError');
      await users.save(user);
    });
    expect(await others.find({ orderBy: { id: 'asc' } })).toMatchObject([
      { score: 100 },
      { bio: 'b' },
    ]);
    await expectClean(store, 2);
  });

  test('nested ones at the same time lose nothing, and undo nothing of each other', async () => {
    const add = (n) =>
      store.transaction(async () => {
        const { score } = await users.findById(1);
        await sleep(n % 3);
        await users.update(1, { score: score + 2 ** n });
        if (n % 4 === 0) await fail();
      });
    await store.transaction(() =>
      Promise.allSettled([...range(12).map(add), users.increment(1, 'score', 2 ** 12)]),
    );
    expect((await score()).toString(2)).toBe('1111011101110');
  });

  test('nested ones at the same time find or insert one record', async () => {
    const join = (id) =>
      store.transaction(() => users.findOrInsert({ where: { email: 'new' } }, { id }));
    const results = await store.transaction(() => Promise.all([5, 6, 7].map(join)));
    expect(results.filter(({ created }) => created)).toHaveLength(1);
    await expectClean(store, 3);
  });

  test('what a nested one read is checked, though it threw', async () => {
    const seen = [];
    await store.transaction(async () => {
      const take = store.transaction(() => users.increment(1, 'stock', -11));
      if (seen.push(await take.catch(() => 'short')) === 1) await others.increment(1, 'stock');
    });
    expect(seen).toEqual(['short', 0]);
  });

  test('the other branches of a Promise.all that failed write nothing', async () => {
    const branch = async () => {
      await users.increment(1, 'score');
      await users.increment(2, 'score');
    };
    let sibling;
    await refused(
      store.transaction(() => Promise.all([(sibling = branch()), fail()])),
      'RangeError',
    );
    await refused(sibling, 'ValidationError');
    expect([await score(1), await score(2)]).toEqual([0, 0]);
  });

  test('outsideTransaction, later work and other stores are outside it', async () => {
    const ended = latch();
    let later;
    const body = async () => {
      await users.update(1, { bio: 'undone' });
      later = ended.then(() => users.increment(1, 'score', 1));
      await store.outsideTransaction(async () => {
        await sleep(1);
        await users.increment(2, 'score', 1);
        await store.transaction(() => users.increment(2, 'score', 10));
      });
      await box.other.transaction(async () => {
        await others.increment(2, 'score', 100);
        await users.insert({ id: 3 });
      });
      await fail();
    };
    await refused(store.transaction(body), 'RangeError');
    // Another transaction is running, so the ended one's context is still handed on.
    await box.other.transaction(() => (ended.open(), later));
    expect(await others.find({ orderBy: { id: 'asc' } })).toMatchObject([
      { score: 1, bio: undefined },
      { score: 111 },
    ]);
    expect(store.outsideTransaction(() => 7)).toBe(7);
  });

  test('a call from outside stays outside while a transaction runs', async () => {
    const [started, proceed] = [latch(), latch()];
    const running = store.transaction(async () => {
      await users.increment(1, 'score');
      started.open();
      await proceed.then(fail);
    });
    await started;
    await users.increment(2, 'score');
    proceed.open();
    await refused(running, 'RangeError');
    expect([await score(1), await score(2)]).toEqual([0, 1]);
  });

  test("a before-hook's writes join it, and an after-hook's follow its commit", async () => {
    @Entity('post', options)
    class Post {
      @PrimaryKey({ tag: 1 }) id: number;
      @BeforeInsert before() {
        return users.increment(1, 'score');
      }
      @AfterInsert async after() {
        await users.increment(2, 'score', await score(1));
      }
    }
    store = await box.open([box.User, Post]);
    users = store.repository(box.User);
    const post = (id) => store.transaction(() => store.repository(Post).insert({ id }));
    await store.transaction(async () => {
      await post(1);
      await store.transaction(() => post(2).then(fail)).catch(() => undefined);
      expect([await score(1), await score(2)]).toEqual([0, 0]);
    });
    expect([await score(1), await score(2)]).toEqual([1, 1]);
  });

  test.each([
    ['by themselves', (call) => call()],
    ['in transactions', (call) => store.transaction(call)],
  ])("users' code runs in its own caller's context: %s", async (_, wrap) => {
    const request = new AsyncLocalStorage<string>();
    const seen = [];
    class Stamp {
      @Field({ tag: 1 }) by: string = request.getStore() ?? '';
      @Field({ tag: 2, optional: true }) note?: string;
    }
    @Entity('page', options)
    class Page {
      @PrimaryKey({ tag: 1 }) id: number;
      @Field({ tag: 2 }) text: string = '';
      @BeforeUpdate sign() {
        seen.push([this.text, request.getStore()]);
      }
    }
    @Entity('form', options)
    class Form {
      @PrimaryKey({ tag: 1 }) id: number;
      @Field({ tag: 2, type: () => Stamp, optional: true }) ann?: Stamp;
      @Field({ tag: 3, type: () => Stamp, optional: true }) bo?: Stamp;
      @Field({ tag: 4, type: () => Stamp, optional: true }) cy?: Stamp;
    }
    const validate = (one) => void (one.text && seen.push([one.text, request.getStore()]));
    const names = ['ann', 'bo', 'cy'];
    const each = (call) =>
      Promise.all(names.map((name) => request.run(name, () => wrap(() => call(name)))));

    store = await box.open([Page], { validate });
    const pages = store.repository(Page);
    await pages.insert({ id: 1 });
    await each((text) => pages.update(1, { text }));
    await each((name) => pages.update(1, (page) => void (page.text = request.getStore() ?? name)));
    await each((text) => pages.upsert({ id: 1, text }));
    expect(seen.length).toBeGreaterThanOrEqual(16);
    expect(seen.filter(([text, user]) => text !== user)).toEqual([]);

    store = await box.open([Form]);
    const forms = store.repository(Form);
    await forms.insert({ id: 1 });
    await each((name) => forms.update(1, { [`${name}.note`]: 'n' }));
    const form = await forms.findById(1);
    expect(names.map((name) => form[name].by)).toEqual(names);
    request.disable();
  });
});

describe('on a Cluster', () => {
  const [Order, Line, User] = [
    defineUser({ group: 'sales' }, Number, 'order'),
    defineUser({ group: 'sales', storage: 'protobuf' }, Number, 'line'),
    defineUser({ partitions: 4 }),
  ];
  let store, other, orders, lines, users;
  beforeEach(async () => {
    const box = await sandbox('cluster');
    const policy = { maxTransactionRecords: 10 };
    [store, other] = [
      await box.open([Order, Line, User], { policy }),
      await box.open([Order, Line, User]),
    ];
    [orders, lines, users] = [Order, Line, User].map((one) => store.repository(one));
    await users.insertMany(range(20).map((id) => ({ id, email: `u${id}` })));
    await lines.insert({ id: 1 });
  });

  test('reads of other hashtags, before or after its writes, see committed data', async () => {
    let runs = 0;
    await store.transaction(async () => {
      expect((await users.findOne({ where: { email: 'u3' } })).id).toBe(3);
      expect(await users.findOne({ where: { email: 'none' } })).toBeNull();
      expect(await store.counter('visits').get(1)).toBe(0);
      const { score } = await lines.findById(1);
      await orders.insert({ id: 1, score });
      expect(ids(await users.findByIds(range(20)))).toEqual(range(20));
      await other.repository(User).increment(3, 'score');
      if (++runs === 1) await other.repository(Line).increment(1, 'score');
    });
    expect([runs, (await orders.findById(1)).score]).toEqual([2, 1]);
  });

  test('a write to another hashtag is refused with the ways out', async () => {
    const write = () => users.increment(1, 'score');
    const message = expect.stringMatching(/`group`.*outsideTransaction/);
    await refused(
      store.transaction(() => orders.insert({ id: 1 }).then(write)),
      'CrossSlotError',
      { message },
    );
    await store.transaction(async () => {
      await store.transaction(() => write().then(fail)).catch(() => undefined);
      await orders.insert({ id: 1 });
      await store.outsideTransaction(write);
    });
    expect([await orders.count(), (await users.findById(1)).score]).toEqual([1, 1]);
  });
});

test('promises are not tracked once no transaction is running', async () => {
  const { store, users } = await shop();
  const tracked = async () => {
    await sleep(1);
    await null;
    const first = executionAsyncId();
    await null;
    return executionAsyncId() !== first;
  };
  const before = await tracked();
  await store.transaction(() => users.insert({ id: 1 }));
  await refused(store.transaction(fail), 'RangeError');
  expect(await tracked()).toBe(before);
});

test("a group's acknowledgement waits for the commit", async () => {
  const { store, users, client, prefix } = await shop({ events: true });
  const events = await users.consume({ group: 'g' });
  await users.insert({ id: 1 });
  const pending = async () => (await client.xpending(`${prefix}:{user}:meta:events`, 'g'))[0];
  const iterator = events[Symbol.asyncIterator]();
  const { value: event } = await iterator.next();
  await iterator.return();
  await refused(
    store.transaction(() => event.ack().then(fail)),
    'RangeError',
  );
  expect(await pending()).toBe(1);
  await store.transaction(() => event.ack());
  expect(await pending()).toBe(0);
});
