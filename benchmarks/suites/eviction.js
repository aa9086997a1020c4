import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { requireBuilt } from '../harness/project.js';
import { HOST, withServer } from '../harness/server.js';
import { formatInteger, formatNumber } from '../report/tables.js';
import { target } from '../report/targets.js';
import { recordOf, shapes } from '../workloads/shapes.js';

export const title = 'Eviction and idle stores';
export const description =
  'Live records and write errors under a memory cap, and what stores cost while nothing is due.';

const DAY = 86_400;
const CALLERS = 64;
/** How many times the memory cap is written, counted in records that fill it. */
const TURNS = 10;
const SAMPLES_PER_TURN = 7;
const IDLE_ENTITIES = 50;
const STORE_COUNTS = [1, 16];
/** Idle entities are checked this often, so a measurement covers one whole period. */
const WATCH_SECONDS = 20;

async function stat(client, section, pattern) {
  return Number(pattern.exec(await client.info(section))?.[1] ?? 0);
}

const liveKeys = (client) => stat(client, 'keyspace', /expires=(\d+)/);
const evictedKeys = (client) => stat(client, 'stats', /evicted_keys:(\d+)/);
const commandCount = (client) => stat(client, 'stats', /total_commands_processed:(\d+)/);

async function defineEntity(name) {
  // It loads the package, which is built only after the suites are loaded.
  const { defineClass } = await import('../contenders/keywright.js');
  const User = defineClass(shapes.user);
  requireBuilt('index').Entity(name, { ttl: DAY })(User);
  return User;
}

function openStore({ ports: [port] }, entities) {
  return requireBuilt('index').Store.open({ redis: `redis://${HOST}:${port}`, entities });
}

/** Writes until the first eviction, which gives the capacity, and then up to `TURNS` times as much. */
async function overfill(client, write) {
  let [next, errors] = [0, 0];
  async function writeUpTo(last) {
    const caller = async () => {
      while (next < last) await write(recordOf(shapes.user, ++next)).catch(() => errors++);
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
  }
  while ((await evictedKeys(client)) === 0) await writeUpTo(next + 256);
  const capacity = next;
  const samples = [];
  const started = performance.now();
  while (next < capacity * TURNS) {
    await writeUpTo(next + Math.ceil(capacity / SAMPLES_PER_TURN));
    samples.push(await liveKeys(client));
  }
  const throughput = ((next - capacity) * 1000) / (performance.now() - started);
  const live = samples.reduce((sum, one) => sum + one) / samples.length;
  return { written: next, capacity, live, fewest: Math.min(...samples), errors, throughput };
}

function underCap(megabytes, policy, measure) {
  return withServer({}, async (server) => {
    const [client] = server.clients;
    await client.config('SET', 'maxmemory', `${megabytes}mb`);
    await client.config('SET', 'maxmemory-policy', policy);
    return measure(server, client);
  });
}

async function overfillKeywright(server, client) {
  const User = await defineEntity('user');
  const store = await openStore(server, [User]);
  try {
    const users = store.repository(User);
    const result = await overfill(client, (record) => users.insert(record));
    assert.deepEqual((await store.check()).problems, []);
    return result;
  } finally {
    await store.close();
  }
}

function overfillPlain(_server, client) {
  return overfill(client, (record) =>
    client.set(`user:${record.id}`, JSON.stringify(record), 'EX', DAY),
  );
}

function idleCommands(storeCount, seconds) {
  return withServer({}, async (server) => {
    const [client] = server.clients;
    const times = (length, call) => Promise.all(Array.from({ length }, (_, i) => call(i)));
    const entities = await times(IDLE_ENTITIES, (i) => defineEntity(`user${i}`));
    const writer = await openStore(server, entities);
    for (const entity of entities) await writer.repository(entity).insert(recordOf(shapes.user, 1));
    await writer.close();
    const stores = await times(storeCount, () => openStore(server, entities));
    try {
      // Each store looks once after it opens.
      await sleep(3000);
      const before = await commandCount(client);
      await sleep(seconds * 1000);
      return ((await commandCount(client)) - before - 1) / seconds;
    } finally {
      await Promise.all(stores.map((store) => store.close()));
    }
  });
}

export async function run({ options }) {
  const [megabytes, seconds] = options.quick ? [6, 2] : [20, WATCH_SECONDS];
  const capped = {
    'Keywright, volatile-lru': await underCap(megabytes, 'volatile-lru', overfillKeywright),
    'Keywright, volatile-random': await underCap(megabytes, 'volatile-random', overfillKeywright),
    'SET EX, volatile-lru': await underCap(megabytes, 'volatile-lru', overfillPlain),
  };
  const idle = await Promise.all(STORE_COUNTS.map((count) => idleCommands(count, seconds)));
  const results = Object.entries(capped);
  const columns = {
    written: 'Written',
    capacity: 'Live when first full',
    live: 'Live, mean',
    fewest: 'Live, fewest',
    errors: 'Write errors',
    throughput: 'Writes a second',
  };
  return {
    notes: [
      `One run each, with ${CALLERS} callers. Keywright keeps one unique and two ordered indexes; SET EX stores the same user as JSON, with no index.`,
      'Idle commands include those that scripts run. The next deadline is a day away.',
    ],
    targets: results
      .filter(([row]) => row.startsWith('Keywright'))
      .flatMap(([row, { live, capacity }]) =>
        target(
          { table: 'Eviction', row, column: 'live, mean / when first full' },
          live / capacity,
          {
            atLeast: 0.75,
          },
        ),
      ),
    tables: [
      {
        title: `Records with a one-day TTL, ${TURNS} times what ${megabytes} MB holds`,
        head: ['', ...Object.values(columns)],
        rows: results.map(([row, result]) => [
          row,
          ...Object.keys(columns).map((column) => formatInteger(result[column])),
        ]),
      },
      {
        title: `Commands a second with ${IDLE_ENTITIES} idle entities`,
        head: ['Stores', 'Commands a second'],
        rows: STORE_COUNTS.map((count, i) => [String(count), formatNumber(idle[i])]),
      },
    ],
    data: { capped, idle },
  };
}
