import { hash } from '../contenders/roster.js';
import { LATENCY, resultTables, THROUGHPUT, formatInteger } from '../report/tables.js';
import { rivalNamed, targetsAgainst } from '../report/targets.js';

export const title = 'NestJS';
export const description =
  'An injected repository beside one from a store opened by hand, in process and over HTTP.';

const inNest = (name, settings) => ({
  name,
  role: 'keywright',
  module: new URL('../contenders/nestjs.js', import.meta.url),
  settings,
});

export async function run({ compare, size }) {
  const records = size(5000, 1000);
  const { results } = await compare({
    contenders: [
      { ...hash, name: 'direct' },
      inNest('injected', { injected: true }),
      inNest('direct-http', { http: true }),
      inNest('injected-http', { injected: true, http: true }),
    ],
    settings: { shape: 'user', records },
    operations: ['insert', 'delete', 'update', 'get', 'topEqual'],
    callers: [64, 1],
  });
  const against = (contender, rival) =>
    targetsAgainst(results, { contender, rival: rivalNamed(rival), bound: 0.95 });
  return {
    notes: [
      `${formatInteger(records)} records.`,
      'Over HTTP, the callers share a process with the Express server, on kept-alive connections.',
    ],
    targets: [...against('injected', 'direct'), ...against('injected-http', 'direct-http')],
    tables: resultTables(results, [THROUGHPUT, LATENCY]),
    data: { results },
  };
}
