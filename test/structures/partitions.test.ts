import { Entity, PrimaryKey } from 'keywright';
import { sandbox } from '../support/store';
import { ascending, named, openStore, range } from './setup';

const spread = { partitions: 16 };
const ids = range(60);

describe.each(['standalone', 'cluster'])('on %s', (topology) => {
  test('a cache uses every partition, and reads across them', async () => {
    const { store, keys } = await openStore(topology);
    const pages = store.cache('page', spread);
    await Promise.all(range(700).map((id) => pages.getOrLoad(id, () => id * 2)));
    expect(await pages.getMany([...range(700), 'none'])).toEqual([
      ...range(700).map((id) => id * 2),
      null,
    ]);
    expect(new Set((await keys()).map((key) => /\{cache\.page#(\d+)\}/.exec(key)?.[1]))).toEqual(
      new Set(range(16).map(String)),
    );
    expect(await store.cache('page.3').getMany(ids)).toEqual(ids.map(() => null));
    await store.transaction(async () => {
      await pages.set(5, 'new');
      expect(await pages.getMany([4, 5, 6])).toEqual([8, 'new', 12]);
    });
  });

  test('set algebra and sums reach every partition', async () => {
    const { store } = await openStore(topology);
    const tags = store.set('tags', { ...spread, type: 'int' });
    const board = store.leaderboard('news', spread);
    await Promise.all(
      ids.flatMap((id) => [tags.addMany(id, [-1, id]), board.increment(id, 'tea')]),
    );
    expect(await tags.intersection(...ids)).toEqual([-1]);
    expect(await tags.difference(...ids)).toEqual([0]);
    expect(ascending(await tags.union(...ids))).toEqual([-1, ...ids]);
    expect(await board.score(ids, 'tea')).toBe(60);
    expect(await board.top(ids)).toMatchObject([{ member: 'tea', score: 60 }]);
  });

  test('queues and locks work in each partition, in transactions too', async () => {
    const { store } = await openStore(topology);
    const options = { ...spread, group: 'work' };
    const [jobs, lock, done] = ['queue', 'lock', 'counter'].map((kind) =>
      store[kind]('x', options),
    );
    const work = async (id) => {
      await jobs.push(id, id + 1);
      const message = await jobs.take(id);
      await lock.using(id, (_, held) =>
        store.transaction(async (tx) => {
          await tx.structure(held).assertHeld();
          await done.increment(id, message.value);
          await message.ack();
        }),
      );
    };
    await Promise.all([...ids, ...ids].map(work));
    const states = await Promise.all(
      ids.map((id) => Promise.all([done.get(id), jobs.pending(id)])),
    );
    expect(states).toEqual(ids.map((id) => [2 * (id + 1), 0]));
  });

  test('another number of partitions is refused, where it would hide data', async () => {
    const { store, open } = await openStore(topology);
    await store.map('cart', spread).set(1, 'tea', 2);
    await store.scope('acme').map('cart').set(1, 'tea', 3);
    await store.map('old').set(1, 'tea', 4);
    await store.cache('page', spread).set(1, 'x');

    const next: any = await open([]);
    const eight = { partitions: 8 };
    await expect(next.map('cart', eight).size(1)).rejects.toThrow('`partitions: 16`');
    expect(() => next.map('cart')).toThrow('`partitions: 16`');
    await expect(next.scope('acme').map('cart', eight).size(1)).rejects.toThrow('`partitions: 64`');
    await expect(next.map('old', eight).size(1)).rejects.toThrow('another number of partitions');
    expect(await next.cache('page', eight).exists(2)).toBe(false);
    expect(await next.map('cart', spread).get(1, 'tea')).toBe(2);
    expect(await next.map('old').get(1, 'tea')).toBe(4);
  });
});

test('an id commits with the record of that id, in an entity with as many partitions', async () => {
  @Entity('user', spread)
  class User {
    @PrimaryKey({ type: String }) id: string;
  }
  const store = await (await sandbox('cluster')).open([User]);
  const logins = store.counter('logins', { ...spread, group: 'user' });
  for (const id of ['ann', 'a:b', '李']) {
    await store.transaction(async () => {
      await store.repository(User).insert({ id });
      await logins.increment(id);
    });
    expect(await logins.get(id)).toBe(1);
  }
});

test('of two processes that start with different numbers, one is refused', async () => {
  const { store, open } = await openStore();
  const outcomes = await Promise.allSettled(
    [store, await open([])].map((one, at) => one.counter('n', { partitions: at + 2 }).increment(1)),
  );
  const refused = outcomes.filter(({ status }) => status === 'rejected');
  expect(refused).toMatchObject([{ reason: named('SchemaError') }]);
});

test('the first calls keep their order', async () => {
  const { store } = await openStore();
  const counter = store.counter('n', spread);
  expect(await Promise.all(ids.map(() => counter.increment(1)))).toEqual(ids.map((id) => id + 1));
});

test('kinds that need one hashtag refuse the option', async () => {
  const { store } = await openStore();
  for (const kind of ['sequence', 'uniqueCounter']) {
    expect(() => store[kind]('x', spread)).toThrow(/cannot have partitions/);
  }
  expect(() => store.cache('x', { partitions: 0 })).toThrow(/partitions/);
});
