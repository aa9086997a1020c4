import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { topologies, until } from '../support/servers';
import { ascending, latch, named, openStore, range } from './setup';

describe.each(topologies)('lock on %s', (topology) => {
  test('has one owner, and only the owner renews or releases it', async () => {
    const { store, client, keys, prefix } = await openStore(topology);
    const locks = store.lock('product');
    const first = await locks.acquire(7);
    expect(await client.get(locks.keyOf(7))).toBe(first.token);
    expect(await locks.tryAcquire(7)).toBeNull();
    await expect(locks.acquire(7, { timeout: 20 })).rejects.toMatchObject({
      name: 'ConflictError',
      id: 7,
    });
    expect(await first.renew(500)).toBe(true);
    expect(await client.ttl(locks.keyOf(7))).toBeGreaterThan(400);

    await client.pexpire(locks.keyOf(7), 1);
    const second = await locks.acquire(7, { ttl: 100 });
    expect(second.fence).toBeGreaterThan(first.fence);
    expect([await first.renew(), await first.release()]).toEqual([false, false]);
    expect(await client.ttl(locks.keyOf(7))).toBeLessThanOrEqual(100);
    expect([await second.release(), await second.release()]).toEqual([true, false]);
    const fence = `${prefix}:{lock.product}:meta:fence`;
    expect((await keys()).filter((key) => !key.includes('receipts'))).toEqual([fence]);
    expect(await client.ttl(fence)).toBe(-1);
  });

  test('lets callers through one at a time', async () => {
    const { store, open } = await openStore(topology);
    const locks = [store, await open([])].map((one) => one.lock('l'));
    const fences = [];
    let inside = 0;
    const task = async (_, lock) => {
      expect(++inside).toBe(1);
      fences.push(lock.fence);
      await new Promise(setImmediate);
      inside--;
    };
    await Promise.all(range(30).map((at) => locks[at % 2].using(1, task, { timeout: Infinity })));
    expect([new Set(fences).size, fences]).toEqual([30, ascending(fences)]);
  });
});

test('using renews the lock, and releases it after an error', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l', { ttl: 4.5 });
  const task = async (signal) => {
    let last = Infinity;
    await until('a renewal', async () => last < (last = await client.pttl(locks.keyOf(1))));
    expect(signal.aborted).toBe(false);
    throw new Error('mine');
  };
  await expect(locks.using(1, task)).rejects.toThrow('mine');
  expect(await client.exists(locks.keyOf(1))).toBe(0);
  expect(await locks.using(1, (_, lock) => lock.release())).toBe(true);
});

test('using signals a lost lock, and does not report success', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l');
  const steal = () => client.set(locks.keyOf(1), 'other');
  const waiting = locks.using(1, (signal, lock) =>
    Promise.all([once(signal, 'abort'), lock.renew(0.6).then(steal)]),
  );
  await expect(waiting).rejects.toThrow('was lost');
  expect(await client.getdel(locks.keyOf(1))).toBe('other');
  await expect(locks.using(1, steal)).rejects.toThrow('was lost');
});

test('a signal ends the wait, and close ends waits and signals tasks', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l');
  const started = latch();
  const held = locks.using(
    1,
    (signal) => (started.open(), once(signal, 'abort').then(() => 'done')),
  );
  await started;
  const controller = new AbortController();
  const aborted = locks.acquire(1, { signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(aborted).rejects.toThrow('enough');
  const waiting = locks.acquire(1, { timeout: Infinity }).catch((error) => error);
  await store.close();
  expect(await waiting).toMatchObject(named('ConnectionError'));
  expect([await held, await client.exists(locks.keyOf(1))]).toEqual(['done', 0]);
});

test('a task that the signal makes throw is a ConflictError, with its error as the cause', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l');
  const task = (signal, lock) =>
    Promise.all([
      sleep(60_000, null, { signal }),
      lock.renew(0.6).then(() => client.set(locks.keyOf(1), 'other')),
    ]);
  await expect(locks.using(1, task)).rejects.toMatchObject({
    name: 'ConflictError',
    cause: named('AbortError'),
  });
});

test("a task's own renewal that finds the lock lost fires the signal", async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l', { ttl: 600 });
  let seen;
  const task = async (signal, lock) => {
    await client.del(locks.keyOf(1));
    seen = [await lock.renew(), signal.aborted];
  };
  await expect(locks.using(1, task)).rejects.toThrow('was lost');
  expect(seen).toEqual([false, true]);
});

test('a task that shortens its hold is watched at the new pace', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l', { ttl: 600 });
  const task = async (signal, lock) => {
    await lock.renew(0.3);
    await client.del(locks.keyOf(1));
    await until('the signal', () => signal.aborted);
  };
  await expect(locks.using(1, task)).rejects.toThrow('was lost');
});

test('a release that the task does not await is no loss', async () => {
  const { store } = await openStore();
  expect(await store.lock('l').using(1, (_, lock) => (void lock.release(), 'done'))).toBe('done');
});

test('a lock that is granted after an abort or during close is given back', async () => {
  const { store, client } = await openStore();
  const locks = store.lock('l');
  const controller = new AbortController();
  const task = jest.fn();
  const aborted = locks.using(1, task, { signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(aborted).rejects.toThrow('enough');
  const late = Promise.allSettled([locks.acquire(2), locks.tryAcquire(3), locks.using(4, task)]);
  await store.close();
  expect(await late).toMatchObject(range(3).map(() => ({ reason: named('ConnectionError') })));
  expect(await client.exists([1, 2, 3, 4].map((id) => locks.keyOf(id)))).toBe(0);
  expect(task).not.toHaveBeenCalled();
});
