import { setTimeout as sleep } from 'node:timers/promises';
import { Store } from 'keywright';
import { ServerClock } from '../../src/engine/commit/server-clock';
import { backoffAfter } from '../../src/structures/queue-redelivery';
import { startRedis, topologies, until } from '../support/servers';
import { afterTest } from '../support/store';
import { named, openStore, range } from './setup';

const NOW = { timeout: 0 };
const own = async (keys) => (await keys()).filter((key) => !key.includes('receipts'));
const counts = (jobs) => Promise.all([jobs.size(1), jobs.pending(1), jobs.countDeadLetters(1)]);

/** Pushes values, then takes and releases each once. */
async function fail(jobs, values, options = {}) {
  await jobs.pushMany(1, values);
  const messages = await Promise.all(values.map(() => jobs.take(1)));
  await Promise.all(messages.map((message) => message.release(options)));
}

describe.each(topologies)('retries on %s', (topology) => {
  test('under defaults, a message that always fails waits while the others run', async () => {
    const { store } = await openStore(topology);
    const jobs = store.queue('jobs', { type: 'int' });
    await jobs.pushMany(1, [-1, ...range(100)]);
    const done = [];
    const failures = [];
    while (failures.length < 3 || done.length < 100) {
      const message = await jobs.take(1);
      if (message.value < 0) failures.push([message.receiveCount, performance.now()]);
      else done.push([message.value, message.receiveCount]);
      await (message.value < 0 ? message.release() : message.ack());
    }
    expect(done).toEqual(range(100).map((value) => [value, 1]));
    expect(failures.slice(0, 3).map(([count]) => count)).toEqual([1, 2, 3]);
    expect(failures[2][1] - failures[1][1]).toBeGreaterThan(990);
    expect([await jobs.take(1, NOW), await counts(jobs)]).toEqual([null, [1, 0, 0]]);
  });

  test('a message that kills its consumers is counted, delayed, and then a dead letter', async () => {
    const { store, open, keys } = await openStore(topology);
    const options = { ackWithin: 0.05, backoff: 0.1, maxReceiveCount: 3 };
    const jobs = store.queue('jobs', options);
    await jobs.push(1, { to: 'ann' });
    let previous = performance.now();
    for (const [count, least] of [
      [1, 0],
      [2, 150],
      [3, 250],
    ]) {
      const consumer: any = await open([]);
      let askedAt;
      const message: any = await until('a delivery', () => {
        askedAt = performance.now();
        return consumer.queue('jobs', options).take(1, NOW);
      });
      expect(message.receiveCount).toBe(count);
      expect(performance.now() - previous).toBeGreaterThan(least - 2);
      previous = askedAt;
      await consumer.close();
    }
    await sleep(60);
    expect([await jobs.take(1, NOW), await counts(jobs)]).toEqual([null, [0, 0, 1]]);
    const [letter] = await jobs.deadLetters(1);
    expect(letter).toMatchObject({ value: { to: 'ann' }, receiveCount: 3 });
    expect(Math.abs(letter.failedAt - Date.now())).toBeLessThan(5000);
    expect([await jobs.redrive(1, [letter.id]), await jobs.redrive(1, [letter.id])]).toEqual([
      1, 0,
    ]);
    const again = await jobs.take(1);
    expect([again.value, again.receiveCount]).toEqual([{ to: 'ann' }, 1]);
    expect([await again.ack(), await own(keys)]).toEqual([true, []]);
  });

  test.each([60_000, -60_000])("the server's clock steps by %i ms", async (step) => {
    const { store, open, client } = await openStore(topology);
    const jobs = store.queue('jobs');
    const other = ((await open([])) as any).queue('jobs');
    // After a step the client's copy is off by that much. Here it is, before each call.
    const sync = ServerClock.prototype.sync;
    const missStep = async () => {
      const spy = jest.spyOn(ServerClock.prototype, 'sync').mockImplementation(function (time) {
        sync.call(this, time - step);
      });
      await jobs.take(2, NOW);
      spy.mockRestore();
    };
    const secondsLeft = async () => {
      const [, due] = await client.zrange(`${jobs.keyOf(1)}:taken`, 0, 0, 'WITHSCORES');
      return Math.round((due - Date.now()) / 10_000) * 10;
    };
    await jobs.push(1, 'a');
    await missStep();
    const message = await jobs.take(1);
    expect([await other.take(1, NOW), await secondsLeft()]).toEqual([null, 30]);
    await missStep();
    expect([await jobs.take(1, NOW), await message.renew(20)]).toEqual([null, true]);
    await missStep();
    await message.renew(40);
    expect([await other.take(1, NOW), await secondsLeft()]).toEqual([null, 40]);
    await missStep();
    expect(await message.release({ delay: 20 })).toBe(true);
    expect([await other.take(1, NOW), await secondsLeft()]).toEqual([null, 20]);
  });
});

test('the backoff doubles up to its limit', () => {
  const delays = (options) => [1, 2, 3, 4, 2000].map((failures) => backoffAfter(failures, options));
  expect(delays({})).toEqual([0, 1, 2, 4, 900]);
  expect(delays({ backoff: 3, maxBackoff: 20 })).toEqual([3, 6, 12, 20, 20]);
  expect(delays({ backoff: 0 })).toEqual([0, 0, 0, 0, 0]);
  expect(delays({ backoff: 3600 })).toEqual(range(5).map(() => 3600));
});

test('the default limit is 20 deliveries, even if the consumer changes the value', async () => {
  const { store } = await openStore();
  const jobs = store.queue('jobs', { type: Buffer });
  await jobs.push(1, Buffer.from([255, 0]));
  for (const n of range(20)) {
    const message = await jobs.take(1, NOW);
    expect(message.receiveCount).toBe(n + 1);
    message.value.fill(7);
    await message.release({ delay: 0 });
  }
  expect(await jobs.deadLetters(1)).toMatchObject([{ value: Buffer.from([255, 0]) }]);
});

test('a take that is aborted is not counted', async () => {
  const { store } = await openStore();
  const jobs = store.queue('jobs');
  await fail(jobs, ['a']);
  const controller = new AbortController();
  const aborted = jobs.take(1, { signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(aborted).rejects.toThrow('enough');
  expect((await jobs.take(1)).receiveCount).toBe(2);
});

test('dead letters are paged, sent again and removed in steps', async () => {
  const { store, keys } = await openStore();
  const jobs = store.queue('jobs', { type: 'int', maxReceiveCount: 1 });
  await fail(jobs, range(250));
  const values = async (page?) => (await jobs.deadLetters(1, page)).map(({ value }) => value);
  expect(await Promise.all([values(), values({ offset: 248 }), values({ limit: 0 })])).toEqual([
    range(100),
    [248, 249],
    [],
  ]);
  const [{ id }] = await jobs.deadLetters(1);
  expect([await jobs.removeDeadLetters(1, []), await jobs.removeDeadLetters(1, [id, id])]).toEqual([
    0, 1,
  ]);
  expect([await jobs.redrive(1), await counts(jobs)]).toEqual([249, [249, 0, 0]]);
  const messages = await Promise.all(range(249).map(() => jobs.take(1)));
  expect(messages.map(({ value }) => value)).toEqual(range(250).slice(1));
  await Promise.all(messages.map((message) => message.release()));
  expect([await jobs.delete(1), await own(keys)]).toEqual([true, []]);
});

test('an unreadable message ends as a dead letter with no value', async () => {
  const { store, client } = await openStore();
  const jobs = store.queue('jobs', { type: 'int', maxReceiveCount: 1, ackWithin: 0.01 });
  await client.rpush(jobs.keyOf(1), 'x');
  await expect(jobs.take(1)).rejects.toMatchObject(named('CorruptRecordError'));
  await sleep(20);
  expect(await jobs.take(1, NOW)).toBeNull();
  expect(await jobs.deadLetters(1)).toMatchObject([{ value: null, receiveCount: 1 }]);
});

test('bad options and arguments are refused', async () => {
  const { store } = await openStore();
  for (const options of [{ maxReceiveCount: 0 }, { backoff: { delay: 1000 } }, { maxBackoff: 0 }]) {
    expect(() => store.queue('bad', options)).toThrow(Object.keys(options)[0]);
  }
  const jobs = store.queue('jobs');
  await jobs.push(1, 'a');
  const message = await jobs.take(1);
  for (const call of [
    () => message.release({ delay: -1 }),
    () => jobs.deadLetters(1, { limit: 1001 }),
    () => jobs.redrive(1, 'id'),
    () => jobs.removeDeadLetters(1, [undefined]),
    () => store.transaction(() => jobs.redrive(1)),
    () => store.transaction(() => jobs.removeDeadLetters(1)),
  ]) {
    await expect(call()).rejects.toMatchObject(named('ValidationError'));
  }
});

test('a transaction acknowledges a retry, but not a delayed message or a dead letter', async () => {
  const { store, keys } = await openStore();
  const jobs = store.queue('jobs', { maxReceiveCount: 2 });
  await fail(jobs, ['retried']);
  const retried = await jobs.take(1);
  expect([await store.transaction(() => retried.ack()), await own(keys)]).toEqual([true, []]);
  await fail(jobs, ['dead']);
  await jobs.push(1, 'delayed');
  for (const message of [await jobs.take(1), await jobs.take(1)]) {
    await message.release({ delay: 100 });
    await expect(store.transaction(() => message.ack())).rejects.toMatchObject(
      named('ConflictError'),
    );
  }
  expect(await counts(jobs)).toEqual([1, 0, 1]);
});

test("every key has the queue's ttl, which a delay extends", async () => {
  const { store, client, keys } = await openStore();
  const jobs = store.queue('jobs', { ttl: 100, maxReceiveCount: 2 });
  await fail(jobs, ['dead']);
  await (await jobs.take(1)).release();
  await jobs.push(1, 'delayed');
  const delayed = await jobs.take(1);
  expect([await delayed.release({ delay: 1000 }), await delayed.release({ delay: 1 })]).toEqual([
    true,
    false,
  ]);
  await fail(jobs, ['returned']);
  const ttls = (await own(keys)).map(async (key) => [
    key.slice(jobs.keyOf(1).length).replace(/:\d.*/, ':*'),
    Math.round((await client.ttl(key)) / 100),
  ]);
  expect(Object.fromEntries(await Promise.all(ttls))).toEqual({
    '': 1,
    ':counts': 1,
    ':dead': 1,
    ':dead:*': 1,
    ':delayed': 11,
    ':moves': 11,
    ':taken': 11,
    ':taken:*': 11,
  });
  expect([await jobs.delete(1), await own(keys)]).toEqual([true, []]);
});

test('dead letters that have expired are neither counted nor kept', async () => {
  const { store, client, keys } = await openStore();
  const jobs = store.queue('jobs', { ttl: 100, maxReceiveCount: 1 });
  const expireAll = async () => client.del((await keys()).filter((key) => key.includes(':dead:')));
  await fail(jobs, range(150));
  await expireAll();
  await fail(jobs, ['new']);
  expect(await client.zcard(`${jobs.keyOf(1)}:dead`)).toBe(1);
  await expireAll();
  expect([await jobs.countDeadLetters(1), await own(keys)]).toEqual([0, []]);
});

test('the strict policy bounds delayed messages and dead letters, and loses none', async () => {
  const { store } = await openStore('standalone', { policy: 'strict' });
  const jobs = store.queue('jobs', { ttl: 100, maxReceiveCount: 1 });
  await fail(jobs, range(5000));
  await fail(jobs, range(5000), { delay: 100 });
  await jobs.pushMany(1, range(5000));
  expect([await jobs.take(1, { timeout: 20 }), await counts(jobs)]).toEqual([
    null,
    [10_000, 0, 5000],
  ]);
  await expect(jobs.redrive(1)).rejects.toMatchObject(named('LimitError'));
  expect(await jobs.countDeadLetters(1)).toBe(5000);
});

test('a full Redis still retries, delays and removes', async () => {
  const server = await startRedis();
  afterTest(() => server.stop());
  const store = await Store.open({ redis: server.url, prefix: 'full', entities: [] });
  afterTest(() => store.close());
  const jobs = store.queue('jobs', { maxReceiveCount: 3, backoff: 0.01 });
  await jobs.push(1, 'a');
  await server.call('CONFIG', 'SET', 'maxmemory', 1);
  for (const count of [1, 2, 3]) {
    const message = await jobs.take(1);
    expect([message.receiveCount, await message.release()]).toEqual([count, true]);
  }
  expect(await jobs.removeDeadLetters(1)).toBe(1);
});

test('what a 0.1.0 consumer leaves behind is not counted, nor given to another message', async () => {
  const { store, client, keys } = await openStore();
  const jobs = store.queue('jobs');
  const key = jobs.keyOf(1);
  await fail(jobs, ['delayed'], { delay: 100 });
  await fail(jobs, ['returned']);
  await client.lpop(key);
  const [token] = await client.zrange(`${key}:taken`, 0, 0);
  await client.lmove(`${key}:taken:${token}`, key, 'LEFT', 'LEFT');
  await client.zrem(`${key}:taken`, token);
  expect(await counts(jobs)).toEqual([1, 0, 0]);
  const message = await jobs.take(1);
  expect([message.value, message.receiveCount]).toEqual(['delayed', 1]);
  expect([await message.ack(), await own(keys)]).toEqual([true, []]);
});
