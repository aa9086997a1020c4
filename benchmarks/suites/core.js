// The main operations on ten-field users, at 1 and 64 callers.
import { everyone } from '../contenders/roster.js';
import {
  bytesTable,
  LATENCY,
  resultTables,
  ROUND_TRIPS,
  SERVER_TIME,
  THROUGHPUT,
  whole,
} from '../report/tables.js';
import { BEST_PEER, HAND_WRITTEN, peerBound, targetsAgainst } from '../report/targets.js';
import { LISTS, OPERATIONS, WRITES } from '../workloads/operations.js';

const isList = ({ operation }) => LISTS.includes(operation);
const serverBound = ({ operation }) => (WRITES.includes(operation) ? 1 : 1.5);
const protobufBound = (result) => (isList(result) || result.operation === 'get' ? 3 : undefined);

function chartOf(loaded) {
  const against = (contender, bound) =>
    targetsAgainst(loaded, { contender, rival: BEST_PEER, bound });
  return {
    title: 'Throughput as a multiple of the best other mapper, 64 callers',
    bars: [
      ...against('hash', peerBound),
      ...against('protobuf', (result) => protobufBound(result) ?? 0),
    ],
  };
}

export async function run({ compare, size }) {
  const records = size(20_000, 5000);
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
  const forBothFormats = (some, goal) =>
    ['hash', 'protobuf'].flatMap((contender) => targetsAgainst(some, { contender, ...goal }));

  return {
    notes: [`${whole(records)} records.`],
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
