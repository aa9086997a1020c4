import { handWritten, keywright } from '../contenders/roster.js';
import {
  keySharesTable,
  resultTables,
  SERVER_SHARES,
  SERVER_TIME,
  THROUGHPUT,
  formatInteger,
} from '../report/tables.js';
import { HAND_WRITTEN, targetsAgainst } from '../report/targets.js';
import { OPERATIONS } from '../workloads/operations.js';

export const title = 'Cluster';
export const description =
  'One entity with 1 and with 12 partitions. The three primaries run on one machine, so the ' +
  'figures show the cost and the spread of partitions, not the gain from more hardware. The ' +
  'hand-written code uses no hashtags. `store.check()` must be clean afterwards.';

const partitioned = [keywright('1-partition'), keywright('12-partitions', { partitions: 12 })];

export async function run({ compare, size }) {
  const records = size(20_000, 5000);
  const { results, loads } = await compare({
    cluster: true,
    contenders: [...partitioned, handWritten],
    settings: { shape: 'user', records },
    operations: OPERATIONS,
    probes: ['checkIndexes'],
  });
  return {
    notes: [`${formatInteger(records)} records.`],
    targets: partitioned.flatMap(({ name }) =>
      targetsAgainst(results, { contender: name, rival: HAND_WRITTEN, bound: 1 }),
    ),
    tables: [
      ...resultTables(results, [THROUGHPUT, SERVER_TIME, SERVER_SHARES]),
      keySharesTable(loads),
    ],
    data: { results, loads },
  };
}
