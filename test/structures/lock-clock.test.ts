import { setTimeout as sleep } from 'node:timers/promises';
import { Store } from 'keywright';
import { ServerClock } from '../../src/engine/commit/server-clock';
import { startRedis, topologies, until } from '../support/servers';
import { afterTest } from '../support/store';
import { openStore } from './setup';

describe.each(topologies)("a step of the server's clock on %s", (topology) => {
  /**
   * Redis cannot be stepped, so the past is moved: the owner's readings until it has the lock, and
   * with them the recorded deadline. `step` then moves the key's expiry.
   */
  async function start(stepMs, ttl = 30) {
    const { open, client, store, prefix } = await openStore(topology, { policy: { timeout: 2e5 } });
    const sync = ServerClock.prototype.sync;
    const spy = jest.spyOn(ServerClock.prototype, 'sync').mockImplementation(function (time) {
      sync.call(this, time - Math.max(stepMs, 0));
    });
    const locks = store.lock('l', { ttl });
    await (await locks.acquire(1)).release();
    const held = await locks.acquire(1).finally(() => spy.mockRestore());
    const key = locks.keyOf(1);
    return {
      store,
      held,
      left: () => client.pttl(key),
      step: () => client.pexpire(key, ttl * 1000 - stepMs),
      async intrude() {
        await client.set(key, 'another');
        return () => client.del(key);
      },
      recorded: () => client.zcard(`${prefix}:{lock.l}:meta:fence:holds`),
      newcomer: async () => ((await open([])) as any).lock('l'),
    };
  }

  test('a store that opens afterwards does not get the lock of a live owner', async () => {
    const { held, step, newcomer, left } = await start(60_000);
    await step();
    const other = await newcomer();
    expect(await other.tryAcquire(1)).toBeNull();
    expect(Math.ceil((await left()) / 5000)).toBe(6);
    expect(await held.release()).toBe(true);
    expect((await other.tryAcquire(1)).fence).toBeGreaterThan(held.fence);
  });

  test.each(['renew', 'release'])(
    '%s restores the lock if it sees the step first',
    async (call) => {
      const { held, step, recorded } = await start(60_000);
      await step();
      expect(await held[call]()).toBe(true);
      expect(await recorded()).toBe(call === 'renew' ? 1 : 0);
    },
  );

  test('the owner outlasts a store that has the key for a moment', async () => {
    const { held, step, intrude } = await start(60_000);
    await step();
    const giveBack = await intrude();
    const [renewed] = await Promise.all([held.renew(), sleep(100).then(giveBack)]);
    expect(renewed).toBe(true);
  });

  test('a key that the step only shortens gets its time back', async () => {
    const { step, left } = await start(20_000);
    await step();
    await until('the restore', async () => (await left()) > 25_000);
  });

  test('a step back does not make a hold last longer', async () => {
    const { step, left } = await start(-60_000);
    await step();
    const sync = ServerClock.prototype.sync;
    const spy = jest.spyOn(ServerClock.prototype, 'sync').mockImplementation(function (time) {
      sync.call(this, time - 60_000);
    });
    afterTest(() => spy.mockRestore());
    await until('the restore', async () => (await left()) <= 30_000);
  });

  test('an owner that closes its store leaves nobody waiting', async () => {
    const { store, recorded } = await start(0);
    await store.close();
    expect(await recorded()).toBe(0);
  });
});

test('an owner does not restore a lock that another has had since', async () => {
  const { store, open, client } = await openStore();
  const locks = store.lock('l');
  const held = await locks.acquire(1);
  await client.del(locks.keyOf(1));
  await ((await open([])) as any).lock('l').using(1, () => undefined);
  const sync = ServerClock.prototype.sync;
  const spy = jest.spyOn(ServerClock.prototype, 'sync').mockImplementation(function (time) {
    sync.call(this, time + 60_000);
  });
  expect(await held.renew().finally(() => spy.mockRestore())).toBe(false);
  expect(await client.exists(locks.keyOf(1))).toBe(0);
});

test("the wait for a dead owner's restore ends with the lock, or at once on an abort", async () => {
  const { store, client, prefix } = await openStore();
  await client.zadd(`${prefix}:{lock.l}:meta:fence:holds`, Date.now() - 5000, '1');
  const locks = store.lock('l');
  const aborted = locks.acquire(1, { signal: AbortSignal.timeout(50) }).catch(({ name }) => name);
  expect(await Promise.race([aborted, sleep(450)])).toBe('TimeoutError');
  expect(await locks.tryAcquire(1)).not.toBeNull();
});

test('a fence rises across FLUSHALL for a store that has seen only lower ones', async () => {
  const server = await startRedis();
  afterTest(() => server.stop());
  const [first, second] = await Promise.all(
    [1, 2].map(async () => {
      const store = await Store.open({ redis: server.url, prefix: 'app', entities: [] });
      afterTest(() => store.close());
      return () => store.lock('l').using(1, (_, lock) => lock.fence);
    }),
  );
  for (let round = 0; round < 30; round++) {
    await second();
    await first();
    const before = await first();
    await server.call('FLUSHALL');
    expect(await second()).toBeGreaterThan(before);
  }
});

test('the fence after a loss is above the microsecond of the loss', async () => {
  const { store, client, prefix } = await openStore();
  const counter = `${prefix}:{lock.l}:meta:fence`;
  for (let round = 0; round < 50; round++) {
    const [, [seconds, micros]] = await Promise.all([client.del(counter), client.time()]);
    const { fence } = await store.lock('l').acquire(round);
    expect(fence).toBeGreaterThan(Number(seconds) * 1e6 + Number(micros));
  }
});
