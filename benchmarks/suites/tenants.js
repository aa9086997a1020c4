import { variant } from '../contenders/roster.js';
import { sum } from '../harness/statistics.js';
import {
  formatInteger,
  formatNumber,
  keySharesTable,
  operationName,
  resultTables,
  SERVER_SHARES,
  SERVER_TIME,
  THROUGHPUT,
} from '../report/tables.js';
import { HAND_WRITTEN, target, targetsAgainst } from '../report/targets.js';
import { ORDERS } from '../workloads/tenants.js';

export const title = 'Tenants';
export const description =
  'Orders and stock with a partition key and default settings, on three primaries that share one ' +
  'machine. An order has a unique number and an indexed date. The hand-written code gives each ' +
  'tenant a hashtag and keeps both indexes, but refuses no duplicate. Its transaction watches ' +
  'only the stock, takes two round trips, and never waits for a connection of its pool.';

const TENANTS = 1000;
const FEW = 10;
const QUERIES = ['getByNumber', 'newest'];
const SHARE_BOUND = { atMost: 1.25 };
const GROWTH_BOUND = { atMost: 1.3 };

const contender = (name, role) => ({
  name,
  role,
  module: new URL(`../contenders/tenants-${name}.js`, import.meta.url),
});
const keywright = contender('keywright', 'keywright');
const ON_CLUSTER = { cluster: true, workload: new URL('../workloads/tenants.js', import.meta.url) };

function shareTargets({ results, loads }) {
  const isOurs = (one) => one.contender === keywright.name;
  const busiest = (row, values) =>
    target(
      { table: 'Busiest shard / an even share', row, column: keywright.name },
      (Math.max(...values) * values.length) / sum(values),
      SHARE_BOUND,
    );
  return [
    ...loads.filter(isOurs).flatMap(({ keys }) => busiest('keys', keys)),
    ...results
      .filter((result) => isOurs(result) && result.callers > 1)
      .flatMap((one) => busiest(`server time: ${operationName(one.operation)}`, one.serverShares)),
  ];
}

/** One contender's figures by name: those that must not grow with the tenants, and the others. */
function growthFigures({ results, probes }, name) {
  const own = (list) => list.filter(({ contender }) => contender === name);
  const probed = Object.fromEntries(own(probes).map(({ probe, result }) => [probe, result]));
  const bounded = own(results).flatMap(({ operation, throughput, callers }) => [
    [`${operationName(operation)}, microseconds`, (callers * 1e6) / throughput],
    [`${operationName(operation)}, commands`, probed.commands[operation]],
  ]);
  return {
    bounded: { ...Object.fromEntries(bounded), 'live heap, MiB': probed.heap / 2 ** 20 },
    across: {
      'count across scopes, ms': probed.countAcross,
      'top 20 across scopes, ms': probed.newestAcross,
    },
  };
}

function growthReport(growth, many) {
  const figures = ['few', 'many'].map((name) => growthFigures(growth, name));
  const rowsOf = (kind) =>
    Object.keys(figures[0][kind])
      .map((row) => [row, ...figures.map((one) => one[kind][row])])
      .filter(([, ...values]) => values.every(Number.isFinite));
  return {
    targets: rowsOf('bounded').flatMap(([row, small, large]) =>
      target({ table: 'More tenants', row, column: 'many / few' }, large / small, GROWTH_BOUND),
    ),
    table: {
      title: 'Few and many tenants',
      head: ['', ...[FEW, many].map((count) => `${formatInteger(count)} tenants`)],
      rows: [...rowsOf('bounded'), ...rowsOf('across')].map(([row, ...values]) => [
        row,
        ...values.map(formatNumber),
      ]),
    },
  };
}

export async function run({ compare, size }) {
  const spread = await compare({
    ...ON_CLUSTER,
    label: 'spread',
    contenders: [keywright, contender('ioredis', 'baseline')],
    settings: { tenants: TENANTS },
    operations: ['get', ...QUERIES, 'insert', 'placeOrder'],
    callers: [64, 1],
    rounds: 9,
    probes: ['checkIndexes'],
  });
  const many = Math.max(size(100_000, 5000), FEW);
  const growth = await compare({
    ...ON_CLUSTER,
    label: 'growth',
    contenders: [
      variant(keywright, 'few', { tenants: FEW }),
      variant(keywright, 'many', { tenants: many }),
    ],
    settings: { active: FEW, touches: many },
    operations: QUERIES,
    callers: [1],
    rounds: 9,
    probes: ['commands', 'heap', 'countAcross', 'newestAcross'],
  });
  const { targets, table } = growthReport(growth, many);
  return {
    notes: [
      `${formatInteger(TENANTS)} tenants start with ${ORDERS} orders each.`,
      `With few and many tenants, one caller queries the same ${FEW}, and the others have one order each.`,
      `Commands include those inside scripts. The heap is read after ${formatInteger(many)} queries that reach every tenant.`,
    ],
    targets: [
      ...shareTargets(spread),
      ...targetsAgainst(spread.results, {
        contender: keywright.name,
        rival: HAND_WRITTEN,
        bound: ({ operation }) => (operation === 'placeOrder' ? 2 : 1),
      }),
      ...targets,
    ],
    tables: [
      ...resultTables(spread.results, [THROUGHPUT, SERVER_TIME, SERVER_SHARES]),
      keySharesTable(spread.loads),
      table,
    ],
    data: { spread, growth },
  };
}
