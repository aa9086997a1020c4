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

test.each(['after', 'before'])(
  'a lock from before the transaction, released %s a write, protects the rerun',
  async (when) => {
    const { store, other, locks } = await setUp();
    const counter = store.counter('n');
    const held = await locks.acquire('a');
    const seen = [];
    await store.transaction(async () => {
      const stolen = await other.lock('l').tryAcquire('a');
      await counter.get(1);
      if (seen.length === 0) await other.counter('n').increment(1);
      if (when === 'after') await counter.increment(1);
      seen.push([stolen, await held.release(), await held.release()]);
      if (when === 'before') await counter.increment(1);
    });
    expect(seen).toEqual([
      [null, true, false],
      [null, true, false],
    ]);
    expect([await counter.get(1), !!(await locks.tryAcquire('a'))]).toEqual([2, true]);
  },
);

test('transactions that give way for one busy lock each run at most twice', async () => {
  const { store, bump, counts } = await setUp();
  const runs = [0, 0, 0, 0, 0, 0];
  const body = async (at) => {
    runs[at]++;
    await bump(store, `own${at}`);
    await bump(store, 'busy');
  };
  await Promise.all(runs.map((_, at) => store.transaction(() => body(at))));
  expect(await counts('busy', 'own0', 'own5')).toEqual([6, 1, 1]);
  expect(Math.max(...runs)).toBe(2);
});

test('a transaction that catches a timeout after giving way commits on its second run', async () => {
  const { store, bump, counts, locks } = await setUp();
  await locks.acquire('a');
  let runs = 0;
  await store.transaction(async () => {
    runs++;
    await bump(store, 'z');
    await locks.acquire('a', { timeout: 200 }).catch(() => undefined);
  });
  expect([runs, await counts('z')]).toEqual([2, [1]]);
});
