import { handWritten, hash, hashFast, indexingPeers } from '../contenders/roster.js';
import {
  LATENCY,
  formatPercent,
  resultTables,
  SERVER_TIME,
  THROUGHPUT,
  formatInteger,
} from '../report/tables.js';
import {
  BEST_PEER,
  HAND_WRITTEN,
  peerBound,
  rivalNamed,
  targetsAgainst,
} from '../report/targets.js';
import { WRITES } from '../workloads/operations.js';

export const title = 'Concurrent writers';
export const description =
  'Four processes write to one entity. Ids, scores and an indexed date all rise, so every ' +
  'writer works at the end of the same indexes. With fewer than five cores the writers and ' +
  'Redis also compete for CPU. `store.check()` must be clean afterwards.';

const EVENNESS = {
  title: "Slowest process's pace as a share of the fastest's",
  cell: ({ evenness }) => formatPercent(evenness),
};

export async function run({ compare, size }) {
  const records = size(20_000, 4000);
  const { results } = await compare({
    contenders: [
      { ...hash, name: 'hash-one-process' },
      ...[hash, hashFast, ...indexingPeers, handWritten].map((one) => ({ ...one, processes: 4 })),
    ],
    settings: { shape: 'rising', records },
    operations: WRITES,
    probes: ['checkIndexes'],
  });
  const against = (rival, bound) => targetsAgainst(results, { contender: 'hash', rival, bound });
  return {
    notes: [`${formatInteger(records)} records. The callers are shared among the processes.`],
    targets: [
      ...against(rivalNamed('hash-one-process'), 0.9),
      ...against(BEST_PEER, peerBound),
      ...against(HAND_WRITTEN, 1),
    ],
    tables: resultTables(results, [THROUGHPUT, LATENCY, SERVER_TIME, EVENNESS]),
    data: { results },
  };
}
