import { resultTables, SERVER_TIME, THROUGHPUT } from '../report/tables.js';
import { rivalNamed, targetsAgainst } from '../report/targets.js';
import { STRUCTURE_OPERATIONS } from '../workloads/structures.js';

export const title = 'Structures';
export const description =
  'Each call beside the plain ioredis commands that do its job, which have no transaction and ' +
  'no receipt.';

const contender = (name, role, file, settings) => ({
  name,
  role,
  settings,
  module: new URL(`../contenders/structures-${file}.js`, import.meta.url),
});

export async function run({ compare }) {
  const { results } = await compare({
    contenders: [
      contender('keywright', 'keywright', 'keywright'),
      contender('ioredis', 'baseline', 'ioredis', { pipelined: false }),
      contender('ioredis-pipelined', 'baseline', 'ioredis', { pipelined: true }),
    ],
    workload: new URL('../workloads/structures.js', import.meta.url),
    operations: STRUCTURE_OPERATIONS,
    callers: [64, 1],
    rounds: 3,
  });
  const bound = ({ callers }) => (callers === 1 ? 0.9 : 1);
  return {
    notes: [
      '`ioredis-pipelined` has auto-pipelining on. Neither baseline validates, and a write that either sends again applies twice.',
      'Their sequence is one INCR a number, their lock has no fencing number, and their queue never returns a message.',
    ],
    targets: ['ioredis', 'ioredis-pipelined'].flatMap((name) =>
      targetsAgainst(results, { contender: 'keywright', rival: rivalNamed(name), bound }),
    ),
    tables: resultTables(results, [THROUGHPUT, SERVER_TIME]),
    data: { results },
  };
}
