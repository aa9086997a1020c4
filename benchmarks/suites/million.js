import { hash } from '../contenders/roster.js';
import {
  formatNumber,
  resultTables,
  SERVER_TIME,
  THROUGHPUT,
  formatInteger,
} from '../report/tables.js';
import { target } from '../report/targets.js';
import { OPERATIONS } from '../workloads/operations.js';

export const title = 'A million records';
export const description =
  'The largest key and the slowest command at a million records. The slow log covers the load ' +
  'and all rounds. It holds elapsed time, so a busy machine lengthens its entries.';

export const onlyWhenNamed = true;

const MAX_ELEMENTS = 5000;
const SLOWEST_MS = 5;
const LOGGED_MICROSECONDS = 500;
const LENGTH_COMMANDS = { hash: 'hlen', zset: 'zcard', set: 'scard', list: 'llen', stream: 'xlen' };

async function largestKey(client) {
  let largest = { elements: 0 };
  for (const [type, command] of Object.entries(LENGTH_COMMANDS)) {
    for await (const keys of client.scanBufferStream({ type, count: 5000 })) {
      const lengths = await client.pipeline(keys.map((key) => [command, key])).exec();
      for (const [position, [, elements]] of lengths.entries()) {
        if (elements > largest.elements) largest = { key: keys[position], elements };
      }
    }
  }
  const bytes = await client.memory('USAGE', largest.key, 'SAMPLES', 0);
  return { ...largest, key: String(largest.key), bytes };
}

async function slowCommands(client) {
  const entries = await client.slowlog('GET', -1);
  return entries
    .map(([, , microseconds, [command]]) => ({ command, ms: microseconds / 1000 }))
    .sort((a, b) => b.ms - a.ms);
}

export async function run({ compare, size }) {
  const records = size(1_000_000, 50_000);
  const { results, after } = await compare({
    contenders: [hash],
    settings: { shape: 'user', records },
    operations: OPERATIONS,
    rounds: 3,
    async before({ clients: [client] }) {
      await client.config('SET', 'slowlog-log-slower-than', LOGGED_MICROSECONDS);
      await client.config('SET', 'slowlog-max-len', 1_000_000);
    },
    after: async ({ clients: [client] }) => ({
      slow: await slowCommands(client),
      largest: await largestKey(client),
    }),
  });
  if (!after) return { tables: [] };

  const { slow, largest } = after;
  const [slowest = { command: 'none logged', ms: LOGGED_MICROSECONDS / 1000 }] = slow;
  const overBound = slow.filter(({ ms }) => ms > SLOWEST_MS).length;
  const share = (row, ratio) =>
    target({ table: 'Bounds', row, column: 'share of bound' }, ratio, { atMost: 1 });
  return {
    notes: [`${formatInteger(records)} records.`],
    targets: [
      ...share(
        `largest key / ${formatInteger(MAX_ELEMENTS)} elements`,
        largest.elements / MAX_ELEMENTS,
      ),
      ...share(`slowest command / ${SLOWEST_MS} ms`, slowest.ms / SLOWEST_MS),
    ],
    tables: [
      {
        title: 'Extremes, over the load and all rounds',
        head: ['', 'measured'],
        rows: [
          [
            'largest key',
            `${formatInteger(largest.elements)} elements, ${formatInteger(largest.bytes)} bytes`,
          ],
          ['slowest command', `${formatNumber(slowest.ms)} ms (${slowest.command})`],
          [`commands over ${SLOWEST_MS} ms`, formatInteger(overBound)],
        ],
      },
      ...resultTables(results, [THROUGHPUT, SERVER_TIME]),
    ],
    data: { results, largest, slowest: slow.slice(0, 20) },
  };
}
