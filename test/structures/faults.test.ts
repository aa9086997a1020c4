import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { Store } from 'keywright';
import { startProxy } from '../support/proxy';
import { standaloneUrl, startRedis, until } from '../support/servers';
import { afterTest, sandbox } from '../support/store';
import { named, range } from './setup';

async function openThroughProxy(policy = {}) {
  const box = await sandbox();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  return { ...box, proxy, store: (await box.open([], { redis: proxy.url, policy })) as any };
}

test.each(['before-request', 'before-reply', 'mid-reply'])(
  'a connection cut %s applies each write once',
  async (point) => {
    const { store, proxy } = await openThroughProxy();
    const cut = async (command, call) =>
      (await Promise.all([proxy.cut(point as never, command), call()]))[1];
    const [counter, list, queue, locks] = ['counter', 'list', 'queue', 'lock'].map((kind) =>
      store[kind]('s'),
    );
    await Promise.all([list.pushMany(1, ['a', 'b']), queue.pushMany(1, ['a', 'b'])]);
    expect([await cut('INCRBY', () => counter.increment(1)), await counter.get(1)]).toEqual([1, 1]);
    expect([await cut('LPOP', () => list.pop(1)), await list.range(1)]).toEqual(['b', ['a']]);
    expect(await cut('SADD', () => store.set('s').add(1, 'a'))).toBe(true);
    expect(await cut('INCRBY', () => store.sequence('s').next())).toBe(1);
    const message = await cut('LMOVE', () => queue.take(1));
    expect([message.value, await queue.size(1), await queue.pending(1)]).toEqual(['a', 1, 1]);
    expect(await cut('UNLINK', () => message.ack())).toBe(true);
    const lock = await cut('INCR', () => locks.tryAcquire(1));
    expect(await cut('UNLINK', () => lock.release())).toBe(true);
    expect((await locks.tryAcquire(1)).fence).toBeGreaterThan(lock.fence);
  },
);

test('a blocked take whose reply is lost still gets its message', async () => {
  const { store, proxy, open } = await openThroughProxy();
  const { held, release } = proxy.hold('reply', 'blmove');
  const taking = store.queue('q').take(1);
  await store.queue('q').take(1, { timeout: 30 });
  await (await open([])).queue('q').push(1, 'a');
  await held;
  proxy.cutAll();
  release();
  expect((await taking).value).toBe('a');
  expect(await store.queue('q').pending(1)).toBe(1);
});

test('using signals when Redis is out of reach for the ttl', async () => {
  const { store, proxy } = await openThroughProxy();
  const task = async (signal) => {
    proxy.pause();
    await once(signal, 'abort');
    proxy.resume();
  };
  await expect(store.lock('l', { ttl: 0.3 }).using(1, task)).rejects.toThrow('was lost');
});

test.each([
  ['ioredis 5', () => new Redis5(standaloneUrl())],
  ['RESP2', () => new Redis(standaloneUrl(), { protocol: 2 } as never)],
  [
    'RESP3 replies',
    () => new Redis(standaloneUrl(), { protocol: 3, replyMapping: 'resp3' } as never),
  ],
  ['auto-pipelining', () => new Redis(standaloneUrl(), { enableAutoPipelining: true })],
  ['stringNumbers', () => new Redis(standaloneUrl(), { stringNumbers: true })],
  ['keyPrefix', (prefix) => new Redis(standaloneUrl(), { keyPrefix: `${prefix}:` })],
])('a client with %s gives the same results', async (_, connect) => {
  const { open, prefix } = await sandbox();
  const redis = connect(prefix);
  afterTest(() => redis.disconnect());
  const store: any = await open([], { redis });
  const [board, set, map, unique, queue] = [
    'leaderboard',
    'set',
    'map',
    'uniqueCounter',
    'queue',
  ].map((kind) => store[kind]('s'));
  const taking = queue.take(1);
  await queue.take(1, { timeout: 20 });
  await Promise.all(
    [1, 2].flatMap((id) => [
      board.increment(id, 'a', 0.5),
      set.addMany(id, ['a', `m${id}`]),
      unique.add(id, `m${id}`),
    ]),
  );
  expect([await map.increment(1, 'f'), await queue.push(1, 'a'), (await taking).value]).toEqual([
    1,
    1,
    'a',
  ]);
  const reads = [
    () => board.top(1),
    () => board.top([1, 2]),
    () => board.rank(1, 'a'),
    () => board.score(1, 'z'),
    () => set.intersection(1, 2),
    () => set.has(1, 'z'),
    () => map.entries(1),
    () => map.ttl(1),
    () => unique.count(1, 2),
    () => unique.merge(3, [1, 2]),
  ];
  const first = (score) => [{ member: 'a', score, rank: 1 }];
  const expected = [first(0.5), first(1), 1, null, ['a'], false, new Map([['f', 1]]), null, 2, 2];
  for (const [at, read] of reads.entries()) expect(await read()).toEqual(expected[at]);
  expect(await Promise.all(reads.map((read) => read()))).toEqual(expected);
});

describe('on a server of its own', () => {
  async function openOwn() {
    const server = await startRedis();
    afterTest(() => server.stop());
    const store: any = await Store.open({ redis: server.url, entities: [] });
    afterTest(() => store.close());
    return { server, store };
  }

  test('a full Redis refuses additions, and still lets things be removed', async () => {
    const { server, store } = await openOwn();
    const [queue, list, set] = [store.queue('s'), store.list('s'), store.set('s')];
    const lock = await store.lock('s').acquire(1);
    await Promise.all([queue.push(1, 'a'), list.push(1, 'a'), set.addMany(1, ['a', 'b'])]);
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    await expect(set.add(1, 'c')).rejects.toMatchObject(named('ConnectionError'));
    expect(await (await queue.take(1)).release()).toBe(true);
    expect(await (await queue.take(1)).ack()).toBe(true);
    expect([
      await list.pop(1),
      await set.remove(1, 'a'),
      await set.delete(1),
      await lock.release(),
    ]).toEqual(['a', true, true, true]);
  });

  test('volatile eviction repeats no fencing or sequence number', async () => {
    const { server, store } = await openOwn();
    const [locks, sequence] = [store.lock('s'), store.sequence('s', { block: 1 })];
    const before = [(await locks.acquire(1)).fence, await sequence.next()];
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-random');
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    await until(
      'the eviction',
      async () => Number(await server.call('EXISTS', locks.keyOf(1))) === 0,
    );
    await server.call('CONFIG', 'SET', 'maxmemory', 0);
    expect((await locks.acquire(1)).fence).toBeGreaterThan(before[0]);
    expect(await sequence.next()).toBe(before[1] + 1);
  });

  test('takes on one id share a connection, which is closed once it is idle', async () => {
    const { server, store } = await openOwn();
    const info = async (name) =>
      Number(new RegExp(`${name}:(\\d+)`).exec(await server.call('INFO', 'clients'))[1]);
    const queue = store.queue('q');
    const takes = range(10).map(() => queue.take(1));
    await until('a blocked client', async () => (await info('blocked_clients')) === 1);
    expect(await info('connected_clients')).toBe(3);
    await queue.pushMany(1, range(10));
    await Promise.all(takes);
    await until('the idle one is closed', async () => (await info('connected_clients')) === 2);
  });
});

test('a call made after a delete does not share a load that was stored before it', async () => {
  const { store, proxy, open } = await openThroughProxy();
  const [cache, other] = [store, await open([])].map((one) => one.cache('c'));
  await cache.set(2, 'loads the script');
  const { held, release } = proxy.hold('reply', 'stale');
  const first = cache.getOrLoad(1, () => 'stale');
  await held;
  expect(await other.delete(1)).toBe(true);
  const second = cache.getOrLoad(1, () => 'fresh');
  await sleep(50); // both replies then come together
  release();
  expect([await first, await second]).toEqual(['stale', 'fresh']);
});

test('using does not start its task under a lock that ran out before the grant came', async () => {
  const { store, proxy, open } = await openThroughProxy();
  const other = (await open([])).lock('l');
  await other.acquire(2);
  const { held, release } = proxy.hold('reply', 'INCR');
  const task = jest.fn();
  const late = store.lock('l', { ttl: 0.05 }).using(1, task);
  await held;
  await other.acquire(1);
  release();
  await expect(late).rejects.toThrow('was lost');
  expect(task).not.toHaveBeenCalled();
});
