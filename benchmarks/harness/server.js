import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster, startRedis } from '../../scripts/redis-servers.js';
import { requireProject } from './project.js';
import { sum } from './statistics.js';

const { Redis } = requireProject('ioredis');

export const HOST = '127.0.0.1';

/** Just over the period of Redis's serverCron, which shrinks its buffers. */
const SERVER_CRON_MS = 110;

async function info(client, section) {
  const lines = (await client.info(section)).split('\r\n');
  return Object.fromEntries(lines.map((line) => line.split(':')));
}

async function cpuSeconds(client) {
  const cpu = await info(client, 'cpu');
  return Number(cpu.used_cpu_user) + Number(cpu.used_cpu_sys);
}

async function keyCount(client) {
  const counts = (await client.info('keyspace')).matchAll(/keys=(\d+)/g);
  return sum([...counts].map(([, count]) => Number(count)));
}

async function dataBytes(client) {
  // Command statistics, the slow log and client buffers count in used_memory but are not data.
  await client.config('RESETSTAT');
  await client.slowlog('RESET');
  const memory = await info(client, 'memory');
  return Number(memory.used_memory) - Number(memory.mem_clients_normal);
}

/** Redis holds two hash tables while it rehashes. Each lookup advances the rehash by one step. */
async function finishRehashing(client) {
  const databases = (await client.info('keyspace')).matchAll(/db(\d+):keys=(\d+)/g);
  const absent = Array(1000).fill('absent');
  for (const [, db, keys] of databases) {
    await client.select(db);
    for (let done = 0; done < keys; done += absent.length) await client.exists(absent);
  }
}

/** Polls the memory in use until it stops changing. */
async function stableBytes(client) {
  await finishRehashing(client);
  let bytes = await dataBytes(client);
  for (let attempt = 0; attempt < 50; attempt++) {
    const before = bytes;
    await sleep(SERVER_CRON_MS);
    bytes = await dataBytes(client);
    if (Math.abs(bytes - before) < 4096) break;
  }
  return bytes;
}

/** Runs `work` with a fresh Redis, or a Cluster of three primaries, and readers for its statistics. */
export async function withServer({ cluster = false }, work) {
  const started = await (cluster ? startCluster() : startRedis());
  const ports = cluster ? started.nodes.map(({ port }) => port) : [started.port];
  const clients = ports.map((port) => new Redis({ host: HOST, port }));
  const onEachNode = (read) => Promise.all(clients.map(read));
  try {
    return await work({
      ports,
      clients,
      version: async () => (await info(clients[0], 'server')).redis_version,
      cpuSeconds: () => onEachNode(cpuSeconds),
      keyCounts: () => onEachNode(keyCount),
      bytes: async () => sum(await onEachNode(stableBytes)),
    });
  } finally {
    for (const client of clients) client.disconnect();
    await started.stop();
  }
}
