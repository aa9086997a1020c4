// Bytes a record for each of Keywright's settings, beside its throughput.
import { handWritten, hash, indexingPeers, keywright, protobuf } from '../contenders/roster.js';
import { distinct, operationName, THROUGHPUT, whole } from '../report/tables.js';
import { target } from '../report/targets.js';

const OPERATIONS = ['insert', 'delete', 'update', 'get', 'topRange'];

/** Keeps a bucket well inside the 128 fields that Redis packs tightly by default. */
const RECORDS_A_BUCKET = 50;

const BOUNDS = {
  'hash-compact': 0.8,
  'hash-compact-unordered': 0.8,
  'protobuf-buckets': 0.5,
  'protobuf-buckets-unordered': 0.5,
};

function contendersFor(records) {
  const compact = { indexes: 'compact' };
  const packed = {
    ...compact,
    storage: 'protobuf',
    buckets: Math.ceil(records / RECORDS_A_BUCKET),
  };
  return [
    hash,
    keywright('hash-compact', compact),
    keywright('hash-compact-unordered', compact, { ordered: false }),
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
    title: `Bytes a record and calls a second, ${whole(records)} records`,
    head: ['', 'bytes', ...OPERATIONS.map(operationName)],
    rows: loads.map(({ contender, bytesPerRecord }) => [
      contender,
      whole(bytesPerRecord),
      ...OPERATIONS.map((operation) => measured(contender, operation)).map((result) =>
        result ? THROUGHPUT.cell(result) : '–',
      ),
    ]),
  };
}

function targetsOf({ records, loads }) {
  const peers = loads.filter(({ role }) => role === 'peer').map((load) => load.bytesPerRecord);
  if (peers.length === 0) return [];
  const place = { group: 'Bytes a record / leanest peer', goal: `${whole(records)} records` };
  return loads
    .filter(({ contender }) => contender in BOUNDS)
    .flatMap(({ contender, bytesPerRecord }) =>
      target({ ...place, subject: contender }, bytesPerRecord / Math.min(...peers), {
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
