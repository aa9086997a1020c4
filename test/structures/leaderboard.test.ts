import fc from 'fast-check';
import { periodName } from '../../src/structures/period';
import { topologies } from '../support/servers';
import { collect, openStore, range } from './setup';

const brief = (standings) =>
  standings.map(({ rank, member, score }) => `${rank} ${member} ${score}`);

describe.each(topologies)('leaderboard on %s', (topology) => {
  test('ranks members, and breaks ties by descending text', async () => {
    const { store } = await openStore(topology);
    const board = store.leaderboard('game');
    await Promise.all(
      Object.entries({ a: 5, b: 5, c: 9, d: 1, e: -2 }).map(([m, s]) => board.set(1, m, s)),
    );
    expect(await board.increment(1, 'd', 0.5)).toBe(1.5);
    expect(brief(await board.top(1, 3))).toEqual(['1 c 9', '2 b 5', '3 a 5']);
    expect(await Promise.all(['c', 'a', 'z'].map((m) => board.rank(1, m)))).toEqual([1, 3, null]);
    expect(brief(await board.around(1, 'a', 1))).toEqual(['2 b 5', '3 a 5', '4 d 1.5']);
    expect(brief(await board.around(1, 'c', 1))).toEqual(['1 c 9', '2 b 5']);
    expect(brief(await board.around(1, 'e', 1))).toEqual(['4 d 1.5', '5 e -2']);
    expect([await board.around(1, 'z'), await board.top(1, 0), await board.top([])]).toEqual([
      [],
      [],
      [],
    ]);
    expect([await board.remove(1, 'c'), await board.score(1, 'c'), await board.size(1)]).toEqual([
      true,
      null,
      4,
    ]);
  });

  test('gives the top ten news of a day, and of seven days together', async () => {
    const { store, prefix } = await openStore(topology);
    const news = store.leaderboard('news', { type: 'int', period: 'day' });
    const day = (n) => news.at(new Date(Date.UTC(2026, 2, n, 23, 59)));
    await Promise.all(
      range(8).flatMap((n) => [
        day(n + 1).increment('world', 100, 3),
        day(n + 1).increment('world', n, 10 + n),
      ]),
    );
    expect(day(8).keyOf('world')).toBe(`${prefix}:{leaderboard.news}:id:world:2026-03-08`);
    expect(brief(await day(8).top('world'))).toEqual(['1 7 17', '2 100 3']);
    expect(brief(await day(8).top('world', 3, { periods: 7 }))).toEqual([
      '1 100 21',
      '2 7 17',
      '3 6 16',
    ]);
    expect(await day(8).score('world', 0, { periods: 7 })).toBeNull();
    expect(await day(8).score('world', 0, { periods: 8 })).toBe(10);
    expect(await news.top('world')).toEqual([]);
  });
});

test('a sum over boards agrees with ZUNIONSTORE', async () => {
  const { store, client } = await openStore();
  const board = store.leaderboard('b');
  const member = fc.oneof(fc.nat(60).map(String), fc.constantFrom('é', '😀', '\uffff'));
  const scores = fc.array(fc.tuple(member, fc.integer({ min: -4, max: 9 })), {
    maxLength: 60,
    size: 'max',
  });
  const property = fc.asyncProperty(
    fc.array(scores, { minLength: 2, maxLength: 4 }),
    fc.integer({ min: 1, max: 12 }),
    async (boards, count) => {
      const ids = range(boards.length);
      await Promise.all(
        boards.flatMap((pairs, id) => [
          board.delete(id),
          ...pairs.map(([m, s]) => board.set(id, m, s)),
        ]),
      );
      await client.zunionstore(board.keyOf('sum'), ids.length, ...ids.map((id) => board.keyOf(id)));
      expect(await board.top(ids, count)).toEqual(await board.top('sum', count));
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 80 });
});

test('iterates a large board, and finds a member that keeps moving', async () => {
  const { store } = await openStore();
  const board = store.leaderboard('b', { type: 'int' });
  await Promise.all(range(1100).map((n) => board.set(1, n, -n)));
  expect((await collect(board.iterate(1))).map(({ member, rank }) => rank - member)).toEqual(
    range(1100).map(() => 1),
  );
  for (const step of range(20)) {
    const [near] = await Promise.all([
      board.around(1, 1000, 2),
      board.increment(1, 1000, 1 + step),
    ]);
    expect([near.length, near[2].member, near[4].rank - near[0].rank]).toEqual([5, 1000, 4]);
  }
});

test.each([
  ['hour', 0, '2024-03-31T00'],
  ['hour', 1, '2024-03-30T23'],
  ['day', 31, '2024-02-29'],
  ['week', 0, '2024-03-25W'],
  ['week', 13, '2023-12-25W'],
  ['month', 1, '2024-02'],
  ['month', 3, '2023-12'],
])('the %s %i before Sunday 31 March 2024 is %s', (period, back, name) => {
  expect(periodName(period as never, Date.UTC(2024, 2, 31, 0, 30), back)).toBe(name);
});

test('a sum beyond the safe integers is refused, not rounded', async () => {
  const { store } = await openStore();
  const board = store.leaderboard('b');
  await Promise.all([board.set(1, 'a', Number.MAX_SAFE_INTEGER), board.set(2, 'a', 2)]);
  expect(await board.score(1, 'a')).toBe(Number.MAX_SAFE_INTEGER);
  await expect(board.score([1, 2], 'a')).rejects.toThrow('beyond the safe integers');
  await expect(board.top([1, 2])).rejects.toThrow('beyond the safe integers');
});
