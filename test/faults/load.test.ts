/** Work is counted in plans and runs, not in time. */
import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { Committer } from '../../src/engine/commit/committer';
import { Sweeper } from '../../src/records/expiry/sweeper';
import { until } from '../support/servers';
import { sandbox } from '../support/store';

jest.setTimeout(60_000);
afterEach(() => jest.restoreAllMocks());

@Entity('item', { indexes: 'compact' })
class Item {
  @PrimaryKey id: number;
  @Index() @Field() count: number = 0;
}

const times = (length, call) => Promise.all(Array.from({ length }, (_, i) => call(i)));

test.each([
  ['inserts', 4000, (store, id) => store.repository(Item).insert({ id })],
  [
    'transactions',
    2500,
    (store, id) => store.transaction((tx) => tx.repository(Item).insert({ id })),
  ],
])('a burst of %s is not planned again at each split', async (_, size, insert) => {
  const store = await (await sandbox()).open([Item]);
  const { commit } = Committer.prototype;
  let [waiting, most] = [0, 0];
  jest.spyOn(Committer.prototype, 'commit').mockImplementation(function (plan) {
    most = Math.max(most, ++waiting);
    return commit.call(this, plan).finally(() => waiting--);
  });
  await times(size, (id) => insert(store, id));
  expect(most).toBeGreaterThan(500);
  expect(most).toBeLessThan(1500);
  expect(await store.repository(Item).count()).toBe(size);
});

test('page splits do not use up policy.maxAttempts', async () => {
  const store = await (await sandbox()).open([Item], { policy: { maxAttempts: 1, pageSize: 4 } });
  await times(3000, (id) => store.repository(Item).insert({ id }));
  expect(await store.repository(Item).count()).toBe(3000);
});

test('transactions of one store that meet on a record take turns', async () => {
  const store = await (await sandbox()).open([Item]);
  await store.repository(Item).insert({ id: 1 });
  let runs = 0;
  await times(300, () =>
    store.transaction((tx) => {
      runs++;
      return tx.repository(Item).increment(1, 'count');
    }),
  );
  expect(await store.repository(Item).findById(1)).toMatchObject({ count: 300 });
  expect(runs).toBeGreaterThanOrEqual(300);
  expect(runs).toBeLessThan(300 * 4);
});

test('eight stores write one record without a pause, and none starves', async () => {
  const box = await sandbox();
  const all = await times(8, async () => (await box.open([Item])).repository(Item));
  await all[0].insert({ id: 1 });
  const done = all.map(() => 0);
  await times(32, async (caller) => {
    const at = caller % 8;
    while (Math.min(...done) < 20) {
      if (at % 2) await all[at].increment(1, 'count');
      else await all[at].update(1, (item) => void item.count++);
      done[at]++;
    }
  });
  expect((await all[0].findById(1)).count).toBe(done.reduce((sum, one) => sum + one));
});

describe('while sweeps lag', () => {
  const lag = () =>
    jest
      .spyOn(Sweeper.prototype, 'pace')
      .mockImplementation(() => new Promise((resolve) => setTimeout(resolve, 30)));

  test('writes to one record keep their order', async () => {
    const items = (await (await sandbox()).open([Item])).repository(Item);
    lag();
    const [, deleted] = await Promise.all([items.insert({ id: 1 }, { ttl: 60 }), items.delete(1)]);
    expect([deleted, await items.count()]).toEqual([true, 0]);
  });

  test('writers add fewer records than a sweep removes, so the backlog shrinks', async () => {
    const items = (await (await sandbox()).open([Item])).repository(Item);
    const { sweepPartition } = Sweeper.prototype as any;
    const held = jest
      .spyOn(Sweeper.prototype as any, 'sweepPartition')
      .mockResolvedValue(undefined);
    const backlog = 10_000;
    await times(backlog, (id) => items.insert({ id }, { ttl: 0.001 }));
    await until('all have expired', async () => !(await items.exists(backlog - 1)));
    let id = backlog;
    await new Promise((resolve, reject) => {
      held.mockImplementationOnce(async function (layout, partition) {
        let sweeping = true;
        const writer = async () => {
          while (sweeping) await items.insert({ id: id++ }, { ttl: 600 });
        };
        const sweep = sweepPartition
          .call(this, layout, partition)
          .finally(() => (sweeping = false));
        setImmediate(() => times(1000, writer).then(resolve, reject));
        await sweep;
      });
    });
    expect(id - backlog).toBeGreaterThan(backlog * 0.2);
    expect(id - backlog).toBeLessThan(backlog * 0.8);
  });

  test('transactions wait too', async () => {
    const store = await (await sandbox()).open([Item]);
    const pace = lag();
    await store.transaction((tx) => tx.repository(Item).insert({ id: 1 }, { ttl: 60 }));
    expect(pace).toHaveBeenCalledTimes(1);
  });
});
