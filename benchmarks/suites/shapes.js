// Records and calls unlike those of the core suite.
import {
  everyone,
  handWritten,
  hash,
  protobuf,
  redisk,
  redisOm,
  variant,
} from '../contenders/roster.js';
import { resultTables, SERVER_TIME, THROUGHPUT, whole } from '../report/tables.js';
import {
  BEST_PEER,
  HAND_WRITTEN,
  peerBound,
  rivalNamed,
  targetsAgainst,
} from '../report/targets.js';
import { WRITES } from '../workloads/operations.js';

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
  const costs = against(rivalNamed('hash-no-ttl'), 0);
  return {
    notes: [`${whole(records)} records.`],
    targets: [...against(BEST_PEER, peerBound), ...against(HAND_WRITTEN, 1)],
    tables: [
      ...resultTables(results, [THROUGHPUT, SERVER_TIME]),
      {
        title: 'The cost of ttl',
        head: ['', 'throughput with / without'],
        rows: costs.map(({ subject, ratio }) => [subject, `${ratio.toFixed(2)}×`]),
      },
    ],
    data: { results },
  };
}
