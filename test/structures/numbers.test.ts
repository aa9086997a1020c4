import { topologies, until } from '../support/servers';
import { ascending, named, openStore, range } from './setup';

const MAX = Number.MAX_SAFE_INTEGER;

describe.each(topologies)('on %s', (topology) => {
  test('a counter counts the reads of an article, in the order of the calls', async () => {
    const { store } = await openStore(topology);
    const reads = store.counter('article.reads');
    expect(await reads.get(9)).toBe(0);
    expect(await Promise.all(range(300).map(() => reads.increment(9)))).toEqual(
      range(300).map((n) => n + 1),
    );
    expect(await reads.increment('9', -301)).toBe(-1);
    expect(await Promise.all([reads.get(9), reads.get(10)])).toEqual([-1, 0]);
  });

  test('a sequence gives order numbers in blocks', async () => {
    const { store, open, client, prefix } = await openStore(topology);
    const [a, b] = [store, await open([])].map((one) =>
      one.sequence('order', { block: 10, start: 1000 }),
    );
    expect([await a.next(), await b.next(), await a.next()]).toEqual([1000, 1010, 1001]);
    const key = `${prefix}:{sequence.order}:meta:last`;
    expect([await client.get(key), await client.ttl(key)]).toEqual(['1019', -1]);
    const [ofA, ofB] = await Promise.all(
      [a, b].map((one) => Promise.all(range(95).map(() => one.next()))),
    );
    expect(ofA).toEqual(ascending(ofA));
    expect(new Set([1000, 1001, 1010, ...ofA, ...ofB]).size).toBe(193);
  });

  test('a unique counter counts visitors by day, and merges days', async () => {
    const { store } = await openStore(topology);
    const visitors = store.uniqueCounter('visitors', { type: 'int' });
    await visitors.addMany('mon', range(4000));
    await visitors.addMany(
      'tue',
      range(4000).map((n) => n + 2000),
    );
    await Promise.all([visitors.add('wed', 1), visitors.add('wed', 1), visitors.add('wed', 2)]);
    expect(await Promise.all([visitors.count('wed'), visitors.count('thu')])).toEqual([2, 0]);
    const together = await visitors.count('mon', 'tue');
    expect(Math.abs(together - 6000)).toBeLessThan(150);
    expect(await visitors.merge('week', ['mon', 'tue', 'thu'])).toBe(together);
    await expect(visitors.merge('x', range(401))).rejects.toMatchObject(named('LimitError'));
  });
});

test('a window starts at the first increment, and later ones do not move it', async () => {
  const { store, client } = await openStore();
  const hits = store.counter('hits', { window: 60 });
  await hits.increment('ip');
  expect(await hits.ttl('ip')).toBeGreaterThan(50);
  await hits.expire('ip', 20);
  expect(await hits.increment('ip')).toBe(2);
  expect(await hits.ttl('ip')).toBeLessThanOrEqual(20);
  await client.pexpire(hits.keyOf('ip'), 1);
  await until('the window ends', async () => (await hits.get('ip')) === 0);
  expect(await hits.increment('ip')).toBe(1);
  expect(await hits.ttl('ip')).toBeGreaterThan(50);
});

test('numbers stay exact up to the safe limit, and only the calls that would pass it fail', async () => {
  const { store } = await openStore();
  const [counter, map, board] = [
    store.counter('n'),
    store.map('n', { type: 'int' }),
    store.leaderboard('n'),
  ];
  for (const add of [
    (id, by) => counter.increment(id, by),
    (id, by) => map.increment(id, 'f', by),
    (id, by) => board.increment(id, 'm', by),
  ]) {
    for (const sign of [1, -1]) {
      const steps = [MAX - 3, 1, 1, 2, 1, 1, -1];
      const results = await Promise.all(
        steps.map((by) => add(sign, sign * by).catch((error) => error.name)),
      );
      const exact = (n) => sign * (MAX - n);
      expect(results).toEqual([
        exact(3),
        exact(2),
        exact(1),
        'LimitError',
        exact(0),
        'LimitError',
        exact(1),
      ]);
    }
  }
  const sequence = store.sequence('n', { start: MAX - 1, block: 1 });
  expect([await sequence.next(), await sequence.next()]).toEqual([MAX - 1, MAX]);
  await expect(sequence.next()).rejects.toMatchObject(named('LimitError'));
});

test.each(['1.5', '1e3', ' 1', '007', 'x', ''])(
  'a counter that holds %j fails alone, unchanged',
  async (text) => {
    const { store, client } = await openStore();
    const counter = store.counter('n', { ttl: 60 });
    await client.set(counter.keyOf('bad'), text);
    const results = await Promise.all(
      ['a', 'bad', 'a'].map((id) => counter.increment(id).catch((error) => error.name)),
    );
    expect(results).toEqual([1, 'CorruptRecordError', 2]);
    expect([await client.get(counter.keyOf('bad')), await counter.ttl('bad')]).toEqual([
      text,
      null,
    ]);
  },
);
