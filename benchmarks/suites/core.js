import { everyone } from '../contenders/roster.js';
import {
  bytesTable,
  LATENCY,
  resultTables,
  ROUND_TRIPS,
  SERVER_TIME,
  THROUGHPUT,
  formatInteger,
} from '../report/tables.js';
import {
  BEST_PEER,
  HAND_WRITTEN,
  peerBound,
  ratiosAgainst,
  targetsAgainst,
} from '../report/targets.js';
import { LISTS, OPERATIONS, WRITES } from '../workloads/operations.js';

export const title = 'Core operations';
export const description = 'The main operations on ten-field users, with 64 callers and with one.';
export const summaryTables = ['Throughput, 64 callers', 'Throughput, 1 caller'];

const isList = ({ operation }) => LISTS.includes(operation);
const serverBound = ({ operation }) => ([...WRITES, 'patch'].includes(operation) ? 1 : 1.5);
const protobufBound = (result) => (isList(result) || result.operation === 'get' ? 3 : undefined);

const chartOf = (loaded) => ({
  title: 'Throughput as a multiple of the best other mapper, 64 callers',
  bars: ['hash', 'protobuf'].flatMap((contender) =>
    ratiosAgainst(loaded, { contender, rival: BEST_PEER }),
  ),
});

export async function run({ compare, size }) {
  const records = size(200_000, 5000);
  const { results, loads } = await compare({
    contenders: everyone,
    settings: { shape: 'user', records },
    operations: OPERATIONS,
    callers: [64, 1],
    memory: true,
    roundTrips: true,
  });
  const alone = results.filter(({ callers }) => callers === 1);
  const loaded = results.filter(({ callers }) => callers > 1);
  const forBothFormats = (subset, comparison) =>
    ['hash', 'protobuf'].flatMap((contender) =>
      targetsAgainst(subset, { contender, ...comparison }),
    );

  return {
    notes: [`${formatInteger(records)} records.`],
    targets: [
      ...targetsAgainst(loaded, { contender: 'hash', rival: BEST_PEER, bound: peerBound }),
      ...targetsAgainst(loaded, { contender: 'protobuf', rival: BEST_PEER, bound: protobufBound }),
      ...forBothFormats(loaded, { rival: HAND_WRITTEN, bound: 1 }),
      ...forBothFormats(alone, { rival: BEST_PEER, bound: peerBound }),
      ...forBothFormats(loaded, {
        rival: BEST_PEER,
        measure: 'serverMicroseconds',
        bound: serverBound,
      }),
    ],
    tables: [
      ...resultTables(results, [THROUGHPUT, LATENCY, SERVER_TIME]),
      ...resultTables(alone, [ROUND_TRIPS]),
      bytesTable(loads),
    ],
    chart: chartOf(loaded),
    data: { results, loads },
  };
}
