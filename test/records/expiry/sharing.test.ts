import { setTimeout as sleep } from 'node:timers/promises';
import { SweeperGroup } from '../../../src/records/expiry/sweeper-group';
import { until } from '../../support/servers';
import { defineSession, ownRedis, rows, sweeperOf } from './sessions';

jest.setTimeout(60_000);

const Session = defineSession();
const times = (length, call) => Promise.all(Array.from({ length }, (_, i) => call(i)));
const watch = (store) => SweeperGroup.of(store.context).watch();

/** Writes records that expire, as a process that dies before it sweeps. */
async function leaveExpired(redis, count: number, from = 0) {
  const store = await redis.open([Session]);
  await sweeperOf(store).stop();
  await store.repository(Session).insertMany(rows(from, count), { ttl: 0.001 });
  await store.close();
  await sleep(10);
}

async function inOneCall(redis, work) {
  const store = await redis.open([Session]);
  const result = await work(store.repository(Session));
  await store.close();
  return result;
}

describe('stores that live for one call', () => {
  test('writers sweep more than they add, and a bounded amount', async () => {
    const redis = await ownRedis();
    await leaveExpired(redis, 2000);
    const insert = (id) => inOneCall(redis, (sessions) => sessions.insert(rows(id, 1)[0]));
    await insert(5000);
    expect(await redis.notes()).toBeGreaterThan(1000);
    for (let id = 5001; id < 5012; id++) await insert(id);
    expect(await redis.notes()).toBe(12);
  });

  test.each([
    ['in order', { orderBy: { user: 'asc' } }],
    ['by value', { where: { user: { gte: 0 } } }],
    ['sorted in memory', { where: { user: { gte: 0 } }, orderBy: { data: 'asc' }, scan: true }],
  ])('a reader sweeps what it meets %s, so the next one is cheap', async (_, query) => {
    const redis = await ownRedis();
    await leaveExpired(redis, 3000);
    const find = async () =>
      expect(await inOneCall(redis, (sessions) => sessions.findOne(query))).toBeNull();
    await find();
    expect(await redis.notes()).toBe(0);
    expect(await redis.commands(find)).toBeLessThan(100);
  });

  test('a reader that may not write still gets its result', async () => {
    const redis = await ownRedis();
    await leaveExpired(redis, 1500);
    const sessions = (await redis.open([Session])).repository(Session);
    await redis.server.call('ACL', 'SETUSER', 'default', '-@write');
    expect(await sessions.findOne({ orderBy: { user: 'asc' } })).toBeNull();
  });

  test('close does not wait long for a server that has gone silent', async () => {
    const redis = await ownRedis();
    const store = await redis.open([Session]);
    await store.repository(Session).insert(rows(1, 1)[0]);
    await redis.server.call('CLIENT', 'PAUSE', 6000);
    const started = performance.now();
    await store.close();
    expect(performance.now() - started).toBeLessThan(4000);
    await redis.server.kill();
  });
});

describe('idle stores', () => {
  test('send nothing while the next deadline is far, and one of them watches for all', async () => {
    const redis = await ownRedis();
    const entities = Array.from({ length: 50 }, (_, i) => defineSession({}, `e${i}`));
    const writer = await redis.open(entities);
    await times(50, (i) => writer.repository(entities[i]).insert(rows(1, 1)[0]));
    const stores = [writer, ...(await times(3, () => redis.open(entities)))];
    await until('silence', async () => (await redis.commands(() => sleep(1500))) === 0);
    const commands = await redis.commands(async () => {
      await Promise.all(stores.map(watch));
      await sleep(1200);
    });
    expect(commands).toBeGreaterThan(50);
    expect(commands).toBeLessThan(50 * 8);
  });

  test('wake at the next deadline, and notice an earlier one from a process that died', async () => {
    const redis = await ownRedis();
    await inOneCall(redis, async (sessions) => {
      await sessions.insert(rows(1, 1)[0]);
      await sessions.insert(rows(2, 1)[0], { ttl: 1.5 });
    });
    const store = await redis.open([Session]);
    await until('the first is swept', async () => (await redis.notes()) === 1);
    await until('silence', async () => (await redis.commands(() => sleep(1000))) === 0);
    await leaveExpired(redis, 5, 10);
    await watch(store);
    await until('the others are swept', async () => (await redis.notes()) === 1);
  });
});

describe('a backlog', () => {
  test('costs 16 stores about what it costs one', async () => {
    const work = async (count: number) => {
      const redis = await ownRedis();
      await leaveExpired(redis, 5000);
      return redis.commands(async () => {
        await times(count, () => redis.open([Session]));
        await until('all is swept', async () => (await redis.client.dbsize()) < 100);
      });
    };
    expect(await work(16)).toBeLessThan((await work(1)) * 1.5);
  });

  test.each([
    ['a store that died', (now) => JSON.stringify({ after: '\uE000', since: now })],
    ['damage', () => '{"after'],
  ])('is swept and counted despite a cursor left by %s', async (_, cursor) => {
    const redis = await ownRedis();
    const leave = async () => {
      await leaveExpired(redis, 600);
      await redis.client.set('{session}:meta:sweep:due', cursor(Date.now()));
    };
    await leave();
    expect(await inOneCall(redis, (sessions) => sessions.count())).toBe(0);
    await leave();
    await redis.open([Session]);
    await until('all is swept', async () => (await redis.notes()) === 0);
    await until('the cursor is gone', async () => !(await redis.client.keys('*:sweep:*')).length);
  });
});
