import { setTimeout as sleep } from 'node:timers/promises';
import { startProxy } from '../support/proxy';
import { startRedis, startSentinel, until } from '../support/servers';
import { afterTest } from '../support/store';
import { SCALE, startWorkload } from './workload';

jest.setTimeout(90_000 * SCALE);

async function server(...args) {
  const redis = await startRedis({ args });
  afterTest(() => redis.stop());
  return redis;
}

test('connections are cut before a write, before its reply and within it', async () => {
  const redis = await server();
  const proxy = await startProxy(redis);
  afterTest(() => proxy.stop());
  const work = await startWorkload(redis.url, { redis: proxy.url });
  for (let i = 0; i < 20 * SCALE; i++) {
    const point = work.random.pick(['before-request', 'before-reply', 'mid-reply'] as const);
    await proxy.cut(point, work.random.pick(['multi', 'multi', 'tally', 'player', 'zrange']));
    await work.progress(1);
  }
  await work.verify();
});

test('writers are killed', async () => {
  const work = await startWorkload((await server()).url);
  for (let i = 0; i < 3 * SCALE; i++) {
    await work.progress(1 + work.random.int(20));
    await work.replaceWriter();
  }
  await work.verify();
});

test('scripts are flushed', async () => {
  const redis = await server();
  const work = await startWorkload(redis.url);
  for (let i = 0; i < 10 * SCALE; i++) {
    await redis.call('SCRIPT', 'FLUSH');
    await work.progress();
  }
  await work.verify();
});

test('memory fills', async () => {
  const redis = await server();
  const work = await startWorkload(redis.url);
  for (let i = 0; i < 5 * SCALE; i++) {
    const used = Number(/used_memory:(\d+)/.exec(await redis.call('INFO', 'memory'))[1]);
    await redis.call('CONFIG', 'SET', 'maxmemory', used + work.random.int(20_000) - 15_000);
    await sleep(150);
    await redis.call('CONFIG', 'SET', 'maxmemory', 0);
    await work.progress();
  }
  await redis.call('CONFIG', 'SET', 'maxmemory', 1);
  await until('a write is refused', async () =>
    (await redis.call('INFO', 'errorstats')).includes('errorstat_OOM'),
  );
  await redis.call('CONFIG', 'SET', 'maxmemory', 0);
  await work.verify();
});

test('Redis is killed, with appendfsync always', async () => {
  const redis = await server('--appendonly', 'yes', '--appendfsync', 'always');
  const work = await startWorkload(redis.url);
  for (let i = 0; i < 2 * SCALE; i++) {
    await work.progress(1 + work.random.int(10));
    await redis.restart();
  }
  await work.progress();
  await work.verify();
});

test('the master of a Sentinel group is killed', async () => {
  const group = await startSentinel();
  afterTest(() => group.stop());
  const work = await startWorkload({ name: group.name, sentinels: group.sentinels });
  await work.progress(10 * SCALE);
  await group.master.kill();
  await until('the replica is master', async () =>
    (await group.replica.call('INFO', 'replication').catch(() => '')).includes('role:master'),
  );
  await work.progress(10 * SCALE);
  await work.verify({ lossy: true });
});
