import {
  handWritten,
  hash,
  hashFast,
  indexingPeers,
  keywright,
  protobuf,
} from '../contenders/roster.js';
import { distinct, operationName, THROUGHPUT, formatInteger } from '../report/tables.js';
import { target } from '../report/targets.js';

export const title = 'Memory';
export const description =
  "Bytes a record for each of Keywright's settings, beside its throughput. `hash` has the " +
  "defaults, and `fast` is `indexes: 'fast'`. `buckets` adds a bucket for every 50 records. " +
  '`unordered` sets `ordered: false` on the email index: by default a unique index also serves ' +
  "ranges, prefixes and sorting, which no peer's does.";
export const summaryTables = ['Bytes a record / leanest peer'];

const OPERATIONS = ['insert', 'delete', 'update', 'get', 'count', 'topRange'];

/** Keeps a bucket well inside the 128 fields that Redis packs tightly by default. */
const RECORDS_A_BUCKET = 50;

const BOUNDS = {
  hash: 0.85,
  'hash-unordered': 0.8,
  'protobuf-buckets': 0.5,
  'protobuf-buckets-unordered': 0.5,
};

function contendersFor(records) {
  const packed = { storage: 'protobuf', buckets: Math.ceil(records / RECORDS_A_BUCKET) };
  return [
    hash,
    hashFast,
    keywright('hash-unordered', {}, { ordered: false }),
    protobuf,
    keywright('protobuf-buckets', packed),
    keywright('protobuf-buckets-unordered', packed, { ordered: false }),
    // The core suite has their throughput.
    ...[...indexingPeers, handWritten].map((contender) => ({ ...contender, operations: [] })),
  ];
}

function tableOf({ records, loads, results }) {
  const measured = (contender, operation) =>
    results.find((result) => result.contender === contender && result.operation === operation);
  return {
    title: `Bytes a record and calls a second, ${formatInteger(records)} records`,
    head: ['', 'bytes', ...OPERATIONS.map(operationName)],
    rows: loads.map(({ contender, bytesPerRecord }) => [
      contender,
      formatInteger(bytesPerRecord),
      ...OPERATIONS.map((operation) => measured(contender, operation)).map((result) =>
        result ? THROUGHPUT.cell(result) : '–',
      ),
    ]),
  };
}

function targetsOf({ records, loads }) {
  const peers = loads.filter(({ role }) => role === 'peer').map((load) => load.bytesPerRecord);
  if (peers.length === 0) return [];
  const position = {
    table: 'Bytes a record / leanest peer',
    column: `${formatInteger(records)} records`,
  };
  return loads
    .filter(({ contender }) => contender in BOUNDS)
    .flatMap(({ contender, bytesPerRecord }) =>
      target({ ...position, row: contender }, bytesPerRecord / Math.min(...peers), {
        atMost: BOUNDS[contender],
      }),
    );
}

export async function run({ compare, size }) {
  const data = [];
  for (const records of distinct([size(20_000, 10_000), size(200_000, 10_000)])) {
    const { results, loads } = await compare({
      label: `${records}-records`,
      contenders: contendersFor(records),
      settings: { shape: 'user', records },
      operations: OPERATIONS,
      rounds: 3,
      memory: true,
    });
    data.push({ records, results, loads });
  }
  return { targets: data.flatMap(targetsOf), tables: data.map(tableOf), data };
}
