import { resultTables, SERVER_TIME, THROUGHPUT } from '../report/tables.js';
import { rivalNamed, targetsAgainst } from '../report/targets.js';

export const title = 'Queue';
export const description =
  'Messages a second through one queue, beside BullMQ: pushed, and taken and acknowledged.';

const contender = (name, role) => ({
  name,
  role,
  module: new URL(`../contenders/queue-${name}.js`, import.meta.url),
});

export async function run({ compare }) {
  const { results } = await compare({
    contenders: [contender('keywright', 'keywright'), contender('bullmq', 'peer')],
    workload: new URL('../workloads/queue.js', import.meta.url),
    operations: ['push', 'takeAndAck'],
    callers: [64, 1],
    rounds: 3,
  });
  return {
    notes: [
      'BullMQ pushes with `Queue.add`, and consumes with one `Worker` whose `concurrency` is the number of callers. It removes completed jobs, and has 20 attempts with exponential backoff. A message counts once its `completed` event fires.',
      'BullMQ does more for each job: it gives an id, keeps a hash of options and times, and writes events to a stream. Its worker completes one job and fetches the next in one round trip, where `ack` and `take` are two.',
    ],
    targets: targetsAgainst(results, {
      contender: 'keywright',
      rival: rivalNamed('bullmq'),
      bound: () => 1,
    }),
    tables: resultTables(results, [THROUGHPUT, SERVER_TIME]),
    data: { results },
  };
}
