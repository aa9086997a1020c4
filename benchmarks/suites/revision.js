import { hash, protobuf, variant } from '../contenders/roster.js';
import { buildRevision } from '../harness/build.js';
import { distinct, pivot, resultTables, THROUGHPUT, formatInteger } from '../report/tables.js';
import { rivalNamed, ratiosAgainst } from '../report/targets.js';
import { OPERATIONS } from '../workloads/operations.js';

export const title = 'Against an earlier revision';
export const description =
  'The core operations of this tree and of an earlier commit, measured in one run, and what a ' +
  'transaction costs the other calls in its process.';

const LAST_RELEASE = '7590093';

const module = new URL('../contenders/keywright-transactions.js', import.meta.url);
const withTransactions = (name, transactions) => ({
  ...variant(hash, name, { transactions }),
  module,
});

export async function run({ compare, size, options }) {
  const records = size(20_000, 2000);
  const { commit, folder } = buildRevision(options.against ?? LAST_RELEASE);
  const before = (one) => variant(one, `${one.name}-before`, { build: folder });
  const each = { ...withTransactions('in-transaction', 'each'), operations: ['update'] };
  const pairs = [
    [hash, before(hash)],
    [protobuf, before(protobuf)],
    [each, before(each)],
    [withTransactions('transaction-ended', 'ended'), before(hash)],
    [withTransactions('transaction-running', 'running'), before(hash)],
  ];
  const { results } = await compare({
    contenders: [...new Map(pairs.flat().map((one) => [one.name, one])).values()],
    settings: { shape: 'user', records },
    operations: OPERATIONS,
    callers: [64, 1],
    rounds: 9,
  });
  const ratios = pairs.flatMap(([{ name }, rival]) =>
    ratiosAgainst(results, { contender: name, rival: rivalNamed(rival.name) }).map((ratio) => ({
      ...ratio,
      name,
    })),
  );
  const ratioTables = distinct(ratios.map(({ table }) => table)).map((table) =>
    pivot(
      `${table}, now / before`,
      ratios.filter((one) => one.table === table),
      {
        row: ({ row }) => row,
        column: ({ name }) => name,
        cell: ({ ratio }) => `${ratio.toFixed(2)}×`,
      },
    ),
  );
  return {
    notes: [
      `${formatInteger(records)} records; \`before\` is commit ${commit}. \`in-transaction\` makes each update in a transaction of its own. The last two make no call in one: a transaction has run and ended in the process, or stays open throughout.`,
    ],
    tables: [...ratioTables, ...resultTables(results, [THROUGHPUT])],
    data: { results },
  };
}
