import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Store } from 'keywright';
import { startChild } from '../support/child';
import { startProxy } from '../support/proxy';
import { clusterNodes, standaloneUrl, topologies, until } from '../support/servers';
import { afterTest } from '../support/store';
import { named, openStore } from './setup';

describe.each(topologies)('waiting for a lock on %s', (topology) => {
  async function start() {
    const box = await openStore(topology);
    const locks = box.store.lock('l');
    const waiters = `${locks.keyOf(1)}:waiters`;
    return {
      ...box,
      locks,
      another: async () => ((await box.open([])) as any).lock('l'),
      waiting: (count) => until('waiters', async () => (await box.client.zcard(waiters)) === count),
      waiterKeys: async () => (await box.keys()).filter((key) => key.startsWith(waiters)),
      startHog() {
        const child = startChild(path.join(__dirname, 'worker.ts'));
        afterTest(() => child.kill());
        const redis = topology === 'cluster' ? clusterNodes()[0] : standaloneUrl();
        child.send({ redis, prefix: box.prefix, job: 'hog' });
        return child;
      },
    };
  }

  test('a process gets its turn while three callers of another keep taking the lock', async () => {
    const { locks, startHog } = await start();
    const hog = startHog();
    await hog.next();
    for (let round = 0; round < 5; round++) {
      await until('the other process', async () => hog.messages.length > 0);
      const lock = await locks.acquire(1, { timeout: 3000 });
      expect(hog.messages.splice(0).length).toBeLessThan(12);
      await lock.release();
    }
  });

  test('stores are served in order of arrival', async () => {
    const { locks, another, waiting } = await start();
    const held = await locks.acquire(1);
    const [order, calls] = [[], []];
    for (const turn of [1, 2, 3]) {
      calls.push((await another()).using(1, () => order.push(turn)));
      await waiting(turn);
      await sleep(30);
    }
    await held.release();
    await Promise.all(calls);
    expect(order).toEqual([1, 2, 3]);
  });

  test('tryAcquire does not pass a waiter, whose place expires if it dies', async () => {
    const { locks, startHog, waiting, waiterKeys } = await start();
    const held = await locks.acquire(1);
    const hog = startHog();
    await waiting(1);
    await hog.kill();
    await held.release();
    expect(await locks.tryAcquire(1)).toBeNull();
    await (await locks.acquire(1, { timeout: 2500 })).release();
    await until('the keys to expire', async () => (await waiterKeys()).length === 0);
  });

  test('a waiter that gives up leaves at once', async () => {
    const { locks, another, waiterKeys } = await start();
    const held = await locks.acquire(1);
    const waiter = (await another()).acquire(1, { timeout: 100 });
    await expect(waiter).rejects.toMatchObject(named('ConflictError'));
    await held.release();
    expect(await waiterKeys()).toEqual([]);
    expect(await locks.tryAcquire(1)).not.toBeNull();
  });
});

test('an acquire that meets nobody is one round trip', async () => {
  const { prefix } = await openStore();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const store = await Store.open({ redis: proxy.url, prefix, entities: [] });
  afterTest(() => store.close());
  const locks = store.lock('l');
  await (await locks.acquire(1)).release();
  let requests = 0;
  const count = (request) => (request.includes('{lock.l}') && requests++, false);
  proxy.rewrite(count, String);
  await locks.acquire(1);
  expect(requests).toBe(1);
});
