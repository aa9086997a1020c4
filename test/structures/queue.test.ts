import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { topologies, until } from '../support/servers';
import { ascending, openStore, range } from './setup';

describe.each(topologies)('queue on %s', (topology) => {
  test('delivers in order until acknowledged, and leaves nothing behind', async () => {
    const { store, keys } = await openStore(topology);
    const jobs = store.queue('jobs', { type: String });
    expect(await jobs.take('mail', { timeout: 0 })).toBeNull();
    expect([await jobs.push('mail', 'a'), await jobs.pushMany('mail', ['b', 'c'])]).toEqual([1, 3]);
    const [a, b] = await Promise.all([jobs.take('mail'), jobs.take('mail')]);
    expect([a.value, b.value, await jobs.size('mail'), await jobs.pending('mail')]).toEqual([
      'a',
      'b',
      1,
      2,
    ]);
    expect([await a.ack(), await a.ack(), await a.release(), await a.renew()]).toEqual([
      true,
      false,
      false,
      false,
    ]);
    expect([await b.renew(), await b.release(), await b.ack()]).toEqual([true, true, false]);
    expect((await jobs.take('mail')).value).toBe('b');
    expect([await jobs.delete('mail'), await jobs.delete('mail')]).toEqual([true, false]);
    expect((await keys()).filter((key) => !key.includes('receipts'))).toEqual([]);
  });

  test('blocked takes stall no other call, and each gets one message', async () => {
    const { store, open } = await openStore(topology);
    const jobs = store.queue('jobs', { type: 'int' });
    const takes = range(20).map(() => jobs.take(1));
    expect(await jobs.take(2, { timeout: 50 })).toBeNull();
    expect(await jobs.size(1)).toBe(0);
    await (await open([])).queue('jobs', { type: 'int' }).pushMany(1, range(21));
    expect(ascending((await Promise.all(takes)).map(({ value }) => value))).toEqual(range(20));
    expect(await jobs.size(1)).toBe(1);
  });

  test('a signal or close ends a blocked take, and nothing is taken', async () => {
    const { store } = await openStore(topology);
    const jobs = store.queue('jobs');
    const controller = new AbortController();
    const aborted = jobs.take(1, { signal: controller.signal });
    const endless = jobs.take(2);
    await jobs.take(1, { timeout: 30 });
    controller.abort(new Error('enough'));
    await expect(aborted).rejects.toThrow('enough');
    await jobs.push(1, 'kept');
    expect([await jobs.size(1), await jobs.pending(1)]).toEqual([1, 0]);
    await store.close();
    expect(await endless).toBeNull();
  });
});

test('an overdue message reaches a blocked consumer, and a renewed one does not', async () => {
  const { store } = await openStore();
  const jobs = store.queue('jobs', { ackWithin: 0.2 });
  await jobs.pushMany(1, ['renewed', 'dropped']);
  const renewed = await jobs.take(1);
  await renewed.renew(100);
  const dropped = await jobs.take(1);
  const again = await jobs.take(1);
  expect(again.value).toBe('dropped');
  expect([await dropped.ack(), await again.ack(), await renewed.ack()]).toEqual([
    false,
    true,
    true,
  ]);
});

test('a taken message outlives its hold by the ttl', async () => {
  const { store, client, keys } = await openStore();
  const jobs = store.queue('jobs', { ttl: 100, ackWithin: 1000 });
  await jobs.pushMany(1, ['a', 'b']);
  const message = await jobs.take(1);
  const own = (await keys()).filter((key) => !key.includes('receipts'));
  const hundreds = await Promise.all(
    own.map(async (key) => Math.round((await client.ttl(key)) / 100)),
  );
  expect(hundreds).toEqual([1, 11, 11, 11]);
  await jobs.take(1);
  await message.release();
  expect(Math.round((await client.ttl(jobs.keyOf(1))) / 100)).toBe(1);
});

test('a message that cannot be read is kept, and holds up no other', async () => {
  const { store, client } = await openStore();
  const jobs = store.queue('jobs', { type: 'int' });
  await client.rpush(jobs.keyOf(1), 'x', '2');
  const error = await jobs.take(1).catch((caught) => caught);
  expect([error.name, await client.lrange(error.key, 0, -1)]).toEqual([
    'CorruptRecordError',
    ['x'],
  ]);
  expect((await jobs.take(1)).value).toBe(2);
});

test('under the strict policy, overdue messages make room for takes', async () => {
  const { store, client } = await openStore('standalone', { policy: 'strict' });
  const jobs = store.queue('jobs', { ttl: 100 });
  const taken = `${jobs.keyOf(1)}:taken`;
  await jobs.push(1, 'a');
  await client.zadd(taken, ...range(5000).flatMap((n) => [9e14, n]));
  await expect(jobs.take(1)).rejects.toThrow('5000 elements');
  await client.zadd(taken, 1, 0);
  expect((await until('a message', () => jobs.take(1))).value).toBe('a');
});

test('overdue messages come again in their order, before any newer one', async () => {
  const { store, open } = await openStore();
  const dying = store.queue('jobs', { type: 'int' });
  await dying.pushMany(1, range(260));
  const takeAll = (queue, count) => Promise.all(range(count).map(() => queue.take(1)));
  const held = await takeAll(dying, 250);
  await Promise.all(held.map((message) => message.renew(0.001)));
  await sleep(20);
  const again = await takeAll((await open([])).queue('jobs', { type: 'int' }), 260);
  expect(again.map(({ value }) => value)).toEqual(range(260));
});

test('a message that is taken after an abort or during close goes back', async () => {
  const { store, client } = await openStore();
  const jobs = store.queue('jobs', { type: String });
  await jobs.pushMany(1, ['a', 'b']);
  const controller = new AbortController();
  const aborted = jobs.take(1, { signal: controller.signal });
  controller.abort(new Error('enough'));
  await expect(aborted).rejects.toThrow('enough');
  const late = jobs.take(1);
  await store.close();
  expect([await late, await client.lrange(jobs.keyOf(1), 0, -1)]).toEqual([null, ['a', 'b']]);
});

test('many takes put one listener on a signal, and all end with it', async () => {
  const { store } = await openStore();
  const jobs = store.queue('jobs');
  const controller = new AbortController();
  const { signal } = controller;
  const takes = Promise.allSettled(range(30).map(() => jobs.take(1, { signal })));
  await jobs.take(1, { timeout: 20 });
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  controller.abort('enough');
  expect(await takes).toEqual(range(30).map(() => ({ status: 'rejected', reason: 'enough' })));
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
