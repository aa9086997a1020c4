// Whether queries keep their time, and `iterate` its memory, when the data grows tenfold.
import { hash, variant } from '../contenders/roster.js';
import {
  callersName,
  figure,
  resultTables,
  SERVER_TIME,
  subjectOf,
  THROUGHPUT,
  whole,
} from '../report/tables.js';
import { target } from '../report/targets.js';
import { LISTS } from '../workloads/operations.js';

const BOUND = { atMost: 1.3 };

function timeTargets(results) {
  const resultsOf = (name) => results.filter(({ contender }) => contender === name);
  const large = resultsOf('large');
  return resultsOf('small').flatMap((small, position) =>
    target(
      {
        group: 'Time a call, large / small',
        subject: subjectOf(small),
        goal: callersName(small.callers),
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
  const mebibytes = (bytes) => figure(bytes / 2 ** 20);
  const heap = { group: 'Live heap, large / small', subject: 'iterate', goal: 'peak' };

  return {
    notes: [`Small is ${whole(records)} records and large is ${whole(records * 10)}.`],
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
