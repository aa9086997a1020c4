import { setTimeout as sleep } from 'node:timers/promises';
import { topologies } from '../support/servers';
import { latch, openStore } from './setup';

async function setUp(topology = 'standalone') {
  const { store, open } = await openStore(topology);
  const other: any = await open([]);
  /** Adds 1 to a cached number under a lock. The read is outside, so only the lock protects it. */
  const bump = (on, id, pause: () => Promise<unknown> = () => sleep(30)) =>
    on.lock('l').using(id, async () => {
      const cache = on.cache('c', { group: 'g' });
      const count = (await on.outsideTransaction(() => cache.get(id))) ?? 0;
      await pause();
      await cache.set(id, count + 1);
    });
  const counts = (...ids) => store.cache('c', { group: 'g' }).getMany(ids);
  return { store, other, bump, counts, locks: store.lock('l') };
}

test.each(topologies)('locks in opposite orders do not deadlock on %s', async (topology) => {
  const { store, other, bump, counts, locks } = await setUp(topology);
  const run = (on, ids) =>
    on.transaction(async () => {
      for (const id of ids) await bump(on, id);
    });
  await Promise.all([run(store, 'ab'), run(other, 'ba')]);
  expect(await counts('a', 'b')).toEqual([2, 2]);
  await Promise.all([run(store, 'abc'), run(other, 'bca'), run(store, 'cab'), run(other, 'cba')]);
  expect(await counts('a', 'b', 'c')).toEqual([6, 6, 4]);
  for (const id of 'abc') expect(await locks.tryAcquire(id)).not.toBeNull();
});

test('a transaction gives way to an owner outside any transaction', async () => {
  const { store, other, bump, counts } = await setUp();
  const [holdsB, keepsA] = [latch(), latch()];
  const plain = bump(other, 'b', async () => {
    holdsB.open();
    await keepsA;
    await bump(other, 'a');
  });
  await holdsB;
  await store.transaction(async () => {
    await bump(store, 'a');
    keepsA.open();
    await bump(store, 'b');
  });
  await plain;
  expect(await counts('a', 'b')).toEqual([2, 2]);
});

test('a transaction does not give way to itself', async () => {
  const { store, locks } = await setUp();
  const counter = store.counter('n');
  const step = (id) => locks.using(id, () => counter.increment(1).then(() => sleep(50)));
  let runs = 0;
  await store.transaction(async () => {
    runs++;
    await step('z');
    await Promise.all([step('a'), step('a'), step('a')]);
  });
  expect([runs, await counter.get(1)]).toEqual([1, 4]);
});

test('a wait that times out after giving way fails the transaction once', async () => {
  const { store, bump, counts, locks } = await setUp();
  await locks.acquire('a');
  let runs = 0;
  const body = async () => {
    runs++;
    await bump(store, 'z');
    await locks.acquire('a', { timeout: 200 });
  };
  await expect(store.transaction(body)).rejects.toThrow('until the timeout');
  expect([runs, await counts('z')]).toEqual([1, [null]]);
});

test('a release that is not awaited still frees the lock', async () => {
  const { store, locks } = await setUp();
  const held = await locks.acquire('a');
  let released;
  await store.transaction(() => void (released = held.release()));
  expect(await released).toBe(true);
  expect(await locks.tryAcquire('a')).not.toBeNull();
});
