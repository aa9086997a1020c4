import { setTimeout as sleep } from 'node:timers/promises';
import { timeoutEnd, watchStalls } from '../../src/common/stalls';
import { monotonicNow } from '../../src/common/timers';
import { startProxy } from '../support/proxy';
import { topologies } from '../support/servers';
import { afterTest, sandbox } from '../support/store';
import { openUsers, ownServer, User } from './entities';

const policy = { timeout: 300 };
const range = (count) => Array.from({ length: count }, (_, i) => i);
const stall = (ms = 800) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const turn = () => new Promise(setImmediate);

describe.each(topologies)('after a stall of the event loop on %s', (topology) => {
  async function setUp() {
    const store = await (await sandbox(topology)).open([User], { policy });
    const users = store.repository(User);
    await users.insert({ id: -1 });
    return { store, users };
  }

  test('answers that have arrived are read, and writes apply once', async () => {
    const { store, users } = await setUp();
    const calls = Promise.all([
      users.findById(-1),
      users.count({ where: { id: -1 } }),
      users.insert({ id: 1 }),
      users.increment(-1, 'score'),
      store.counter('reads').increment('home'),
      store.lock('job').using('one', () => 'ran'),
      store.transaction(() => users.insert({ id: 2 })),
    ]);
    await turn();
    stall();
    expect(await calls).toMatchObject([{ id: -1 }, 1, { id: 1 }, 1, 1, 'ran', { id: 2 }]);
  });

  test('writes that waited for a lane, a permit or their record go through', async () => {
    const { store, users } = await setUp();
    const calls = Promise.all([
      ...range(1500).map((id) => users.insert({ id })),
      ...range(20).map(() => users.increment(-1, 'score')),
    ]);
    await turn();
    stall();
    await calls;
    expect(await users.findById(-1)).toMatchObject({ score: 20 });
    expect(await store.check()).toEqual({ records: 1501, problems: [] });
  });

  test('deadlines are as exact as ever', async () => {
    const { store, users } = await setUp();
    const calls = Promise.all(range(700).map((id) => users.insert({ id }, { ttl: 600 })));
    await turn();
    stall(1200);
    await calls;
    expect(await store.check()).toEqual({ records: 701, problems: [] });
  });

  test('a blocking read still gets its message', async () => {
    const { store } = await setUp();
    const jobs = store.queue('job');
    const taken = jobs.take('a', { timeout: 10_000 });
    await sleep(50);
    const pushed = jobs.push('a', 'work');
    await turn();
    stall();
    await pushed;
    expect(await taken).toMatchObject({ value: 'work' });
  });
});

describe('through a proxy that stalls too', () => {
  async function setUp() {
    const server = await ownServer();
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const opened = await openUsers(proxy.url, policy);
    await opened.users.insert({ id: 0 });
    return { ...opened, proxy };
  }

  test('a write that reaches Redis after its cut-off is sent again', async () => {
    const { proxy, users } = await setUp();
    const request = proxy.hold('request', 'MULTI');
    const written = users.increment(0, 'score');
    await request.held;
    stall();
    request.release();
    expect(await written).toBe(1);
    expect(await users.findById(0)).toMatchObject({ score: 1 });
  });

  test('a write whose connection was lost meanwhile is confirmed by its receipt', async () => {
    const { proxy, users } = await setUp();
    const reply = proxy.hold('reply', 'MULTI');
    const written = users.increment(0, 'score');
    await reply.held;
    stall();
    proxy.cutAll();
    expect(await written).toBe(1);
    expect(await users.findById(0)).toMatchObject({ score: 1 });
  });

  test('a silent server still times out', async () => {
    const { proxy, users } = await setUp();
    proxy.pause();
    const calls = Promise.allSettled([users.findById(0), users.insert({ id: 1 })]);
    await turn();
    stall();
    expect(await calls).toMatchObject([
      { reason: { name: 'ConnectionError' } },
      { reason: { name: 'UnknownOutcomeError' } },
    ]);
    proxy.resume();
    expect(await users.findById(1)).toBeNull();
  });
});

test.each([0, 1, 3, 6])('Store.open outlasts a stall after %i turns of the loop', async (turns) => {
  const server = await ownServer();
  const redis = { host: server.host, port: server.port, connectTimeout: 300 };
  const opening = openUsers(redis, { ...policy, connectTimeout: 300 });
  for (let i = 0; i < turns; i++) await turn();
  stall(500);
  expect(await (await opening).users.count()).toBe(0);
});

test('a process that is always busy still times out', () => {
  watchStalls();
  const since = monotonicNow();
  let chunks = 0;
  while (monotonicNow() < timeoutEnd(since, 200) && ++chunks < 20) stall(150);
  expect(chunks).toBeLessThan(6);
});
