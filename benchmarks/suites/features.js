import { hash, variant } from '../contenders/roster.js';
import { resultTables, SERVER_TIME, THROUGHPUT, formatInteger } from '../report/tables.js';
import { rivalNamed, ratiosAgainst } from '../report/targets.js';
import { WRITES } from '../workloads/operations.js';

export const title = 'Hooks, relations and events';
export const description = 'An entity with each feature, beside the same entity without it.';

const module = new URL('../contenders/keywright-features.js', import.meta.url);

const FEATURES = {
  hooks: { hooks: true },
  relation: { relation: true },
  events: { entity: { events: true } },
  'events-with-values': { entity: { events: { values: true } } },
};

export async function run({ compare, size }) {
  const records = size(2000, 500);
  const variants = Object.entries(FEATURES).map(([name, settings]) => ({
    ...variant(hash, name, settings),
    module,
  }));
  const { results } = await compare({
    contenders: [hash, ...variants],
    settings: { shape: 'user', records },
    operations: [...WRITES, 'get', 'topEqual'],
    rounds: 3,
  });
  const costs = Object.keys(FEATURES).flatMap((contender) =>
    ratiosAgainst(results, { contender, rival: rivalNamed('hash') }).map(({ row, ratio }) => [
      contender,
      row,
      `${ratio.toFixed(2)}×`,
    ]),
  );
  return {
    notes: [
      `${formatInteger(records)} records. \`hooks\` has all seven, each empty. With \`relation\`, each user is the child of its country, and reads include that parent.`,
    ],
    tables: [
      ...resultTables(results, [THROUGHPUT, SERVER_TIME]),
      {
        title: 'The cost of each feature',
        head: ['', '', 'throughput with / without'],
        rows: costs,
      },
    ],
    data: { results },
  };
}
