import {
  everyone,
  handWritten,
  hash,
  protobuf,
  redisk,
  redisOm,
  variant,
} from '../contenders/roster.js';
import { resultTables, SERVER_TIME, THROUGHPUT, formatInteger } from '../report/tables.js';
import {
  BEST_PEER,
  HAND_WRITTEN,
  ratiosAgainst,
  rivalNamed,
  targetsAgainst,
} from '../report/targets.js';
import { WRITES } from '../workloads/operations.js';

export const title = 'Record shapes';
export const description = [
  "Records and calls that differ from the core suite's ten-field user:",
  '',
  '- `3-fields`: only id, email and score.',
  '- `100-fields`: 90 more fields.',
  "- `nested`: an object two levels deep. nohm, ts-redis-orm and the hand-written code store it as JSON; Redisk and redis-om's hashes cannot hold it.",
  '- `8-kb`: one value of 8 KB.',
  '- `text-ids`: ids of 36 characters.',
  '- `no-indexes`: no indexes.',
  '- `8-indexes`: three unique, two equality and three range indexes.',
  '- `hot`: every caller updates the same record.',
  '- `expiring`: a `ttl` of an hour, so nothing expires during the run. The hand-written code would leave expired ids in its indexes. nohm, Redisk and ts-redis-orm have no expiry.',
  '- `bulk`: 100 records a call, from one caller. A contender with no bulk call makes 100 calls at once.',
].join('\n');

const OPERATIONS = [...WRITES, 'get'];
const without = (...unable) => everyone.filter((contender) => !unable.includes(contender));

const CASES = {
  '3-fields': { shape: 'threeFields' },
  '100-fields': { shape: 'hundredFields' },
  nested: { shape: 'nested', contenders: without(redisk, redisOm) },
  '8-kb': { shape: 'largeValues' },
  'text-ids': { shape: 'textIds' },
  'no-indexes': {
    shape: 'noIndexes',
    contenders: [...without(redisOm), { ...redisOm, role: 'peer' }],
  },
  '8-indexes': { shape: 'eightIndexes' },
  hot: { operations: ['updateHot'] },
  expiring: {
    ttl: 3600,
    contenders: [hash, protobuf, redisOm, handWritten, variant(hash, 'hash-no-ttl', { ttl: 0 })],
    operations: [...OPERATIONS, 'count', 'topRange'],
  },
  bulk: { operations: ['insertMany', 'getMany'], callers: [1] },
};

export async function run({ compare, size, options }) {
  const records = size(2000, 500);
  const results = [];
  for (const [label, { shape = 'user', ttl, ...overrides }] of Object.entries(CASES)) {
    if (options.shape && !options.shape.includes(label)) continue;
    const comparison = await compare({
      label,
      contenders: everyone,
      settings: { shape, ttl, records },
      operations: OPERATIONS,
      rounds: 3,
      ...overrides,
    });
    results.push(...comparison.results.map((result) => ({ ...result, label })));
  }

  const against = (rival, bound) => targetsAgainst(results, { contender: 'hash', rival, bound });
  const costs = ratiosAgainst(results, { contender: 'hash', rival: rivalNamed('hash-no-ttl') });
  return {
    notes: [`${formatInteger(records)} records.`],
    targets: [...against(BEST_PEER, 1), ...against(HAND_WRITTEN, 1)],
    tables: [
      ...resultTables(results, [THROUGHPUT, SERVER_TIME]),
      {
        title: 'The cost of ttl',
        head: ['', 'throughput with / without'],
        rows: costs.map(({ row, ratio }) => [row, `${ratio.toFixed(2)}×`]),
      },
    ],
    data: { results },
  };
}
