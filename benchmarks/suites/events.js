import assert from 'node:assert/strict';
import { requireBuilt, requireProject } from '../harness/project.js';
import { HOST, withServer } from '../harness/server.js';
import { median } from '../harness/statistics.js';
import { formatInteger } from '../report/tables.js';
import { target } from '../report/targets.js';
import { recordOf, shapes } from '../workloads/shapes.js';

export const title = 'Consumer groups';
export const description =
  'Events a second through one consumer, beside the write path and a hand-written XREADGROUP loop.';

const STREAM = 'bench:{user}:meta:events';
const WRITE_STEP = 1000;
const READ_COUNT = 256;
const VARIANTS = { 'ids only': true, 'with values': { values: true } };
const [WRITER, CONSUMER, BY_HAND] = ['insertMany', 'one consumer', 'hand-written'];

async function perSecond(count, task) {
  const started = performance.now();
  await task();
  return (count * 1000) / (performance.now() - started);
}

/** Reads a batch, parses each entry, and acknowledges the batch with one command. */
async function readByHand(client, count) {
  const ids = new Set();
  while (ids.size < count) {
    const args = ['GROUP', 'by-hand', 'one', 'COUNT', READ_COUNT, 'STREAMS', STREAM, '>'];
    const [[, entries]] = await client.xreadgroup(...args);
    for (const [, pairs] of entries) {
      const event = {};
      for (let i = 0; i < pairs.length; i += 2) event[pairs[i]] = pairs[i + 1];
      if (event.record) event.record = JSON.parse(event.record);
      ids.add(event.id);
    }
    await client.xack(STREAM, 'by-hand', ...entries.map(([id]) => id));
  }
}

async function consume(group, count) {
  const ids = new Set();
  for await (const event of group) {
    assert.equal(event.kind, 'insert');
    await event.ack();
    if (ids.add(event.id).size === count) break;
  }
}

async function measure({ ports: [port] }, events, count, rounds) {
  // It loads the package, which is built only after the suites are loaded.
  const { defineClass } = await import('../contenders/keywright.js');
  const { Entity, Store } = requireBuilt('index');
  const { Redis } = requireProject('ioredis');
  const User = defineClass(shapes.user);
  Entity('user', { events })(User);
  const redis = `redis://${HOST}:${port}`;
  const store = await Store.open({ redis, prefix: 'bench', entities: [User] });
  const client = new Redis(redis);
  const rates = { [WRITER]: [], [CONSUMER]: [], [BY_HAND]: [] };
  try {
    const users = store.repository(User);
    const group = await users.consume({ group: 'keywright' });
    await client.xgroup('CREATE', STREAM, 'by-hand', '$');
    for (let round = 0; round < rounds; round++) {
      const records = Array.from({ length: count }, (_, i) =>
        recordOf(shapes.user, round * count + i + 1),
      );
      const write = async () => {
        for (let at = 0; at < count; at += WRITE_STEP) {
          await users.insertMany(records.slice(at, at + WRITE_STEP));
        }
      };
      rates[WRITER].push(await perSecond(count, write));
      rates[BY_HAND].push(await perSecond(count, () => readByHand(client, count)));
      // It reads last, so its time includes trimming the stream.
      rates[CONSUMER].push(await perSecond(count, () => consume(group, count)));
    }
  } finally {
    client.disconnect();
    await store.close();
  }
  return Object.fromEntries(Object.entries(rates).map(([name, all]) => [name, median(all)]));
}

export async function run({ size }) {
  const [count, rounds] = [size(50_000, 10_000), size(3, 1)];
  const data = {};
  for (const [name, events] of Object.entries(VARIANTS)) {
    data[name] = await withServer({}, (server) => measure(server, events, count, rounds));
  }
  const columns = [WRITER, CONSUMER, BY_HAND];
  const against = (row, rival, atLeast) =>
    target(
      { table: 'One consumer', row, column: `events a second / ${rival}` },
      data[row][CONSUMER] / data[row][rival],
      { atLeast },
    );
  return {
    notes: [
      `Each round inserts ${formatInteger(count)} ten-field users, and each reader then drains them. The consumer awaits an ack for each event; the hand-written loop reads and acknowledges ${READ_COUNT} at a time, and neither trims nor looks for overdue events.`,
    ],
    targets: Object.keys(data).flatMap((row) => [
      ...against(row, WRITER, 1),
      ...against(row, BY_HAND, 0.5),
    ]),
    tables: [
      {
        title: 'Events a second',
        head: ['', ...columns],
        rows: Object.entries(data).map(([row, rates]) => [
          row,
          ...columns.map((column) => formatInteger(rates[column])),
        ]),
      },
    ],
    data,
  };
}
