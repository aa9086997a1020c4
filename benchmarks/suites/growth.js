import { hash, variant } from '../contenders/roster.js';
import {
  callersName,
  formatNumber,
  resultTables,
  SERVER_TIME,
  rowName,
  THROUGHPUT,
  formatInteger,
} from '../report/tables.js';
import { target } from '../report/targets.js';
import { LISTS } from '../workloads/operations.js';

export const title = 'Growth';
export const description =
  'Query time and the memory of `iterate` when the data grows tenfold, with hash storage. A ' +
  'deep page is 20 records from a cursor in the last quarter of an order. The live heap is read ' +
  'after a full collection, 20 times in one `iterate`.';

const BOUND = { atMost: 1.3 };

function timeTargets(results) {
  const resultsOf = (name) => results.filter(({ contender }) => contender === name);
  const large = resultsOf('large');
  return resultsOf('small').flatMap((small, position) =>
    target(
      {
        table: 'Time a call, large / small',
        row: rowName(small),
        column: callersName(small.callers),
      },
      small.throughput / large[position]?.throughput,
      BOUND,
    ),
  );
}

export async function run({ compare, size }) {
  // Fewer records would not hold the deep pages apart.
  const records = Math.max(size(20_000, 5000), 2000);
  const { results, probes } = await compare({
    contenders: [
      variant(hash, 'small', { records }),
      variant(hash, 'large', { records: records * 10 }),
    ],
    workload: new URL('../workloads/paging.js', import.meta.url),
    settings: { shape: 'user' },
    operations: ['count', ...LISTS, 'deepPage'],
    callers: [64, 1],
    probes: ['heapDuringIterate'],
  });
  const [small, large] = probes.map(({ result }) => result);
  const mebibytes = (bytes) => formatNumber(bytes / 2 ** 20);
  const heap = { table: 'Live heap, large / small', row: 'iterate', column: 'peak' };

  return {
    notes: [
      `Small is ${formatInteger(records)} records and large is ${formatInteger(records * 10)}.`,
    ],
    targets: [...timeTargets(results), ...target(heap, large?.peak / small?.peak, BOUND)],
    tables: [
      ...resultTables(results, [THROUGHPUT, SERVER_TIME]),
      {
        title: 'MiB of live heap while iterating over every record',
        head: ['', 'before', 'peak'],
        rows: probes.map(({ contender, result }) => [
          contender,
          mebibytes(result.before),
          mebibytes(result.peak),
        ]),
      },
    ],
    data: { results, probes },
  };
}
