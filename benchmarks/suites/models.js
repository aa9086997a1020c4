import { formatInteger, formatNumber, pivot, THROUGHPUT } from '../report/tables.js';
import { FIRST_LINES, LINES } from '../workloads/includes.js';

export const title = 'Modelling features';
export const description =
  'An order that uses one feature, beside a plain order of the same shape. The plain order is a ' +
  'hash of ten fields, with a unique `email` and an index on `status` and `total`.';

const module = new URL('../contenders/keywright-models.js', import.meta.url);

const COMMON = ['insert', 'get', 'update'];

/** Each feature's own operations, with what it calls and what the plain order calls. */
const FEATURES = {
  hidden: { getSecret: ['`select` the field', 'the same'] },
  'soft-delete': {
    remove: ['`softDelete`', '`delete`'],
    patch: ['patch an unindexed field', 'the same'],
  },
  'partial-index': { topOpen: ['top 20 open orders', 'the same'] },
  if: { patch: ['patch an unindexed field', 'the same with no `if`'] },
  decimal: { increment: ['`increment`', 'the same on cents'] },
  transformer: { getByEmail: ['get by email', 'the same'] },
  map: { setEntry: ['patch one entry', 'an update function'] },
  record: { setEntry: ['patch one entry', 'an update function'] },
  set: { setLabels: ['replace the set', 'replace the array'] },
  union: { setPayment: ['replace the member', 'replace the object'] },
  'composite-key': { ofShop: ['20 by the leading field', '20 by a range of ids'] },
  'many-to-many': {},
};

/** The operation that is measured, the one that it is compared with, and their descriptions. */
const INCLUDES = [
  ['manyToMany', 'byHand', "`['products']`, many-to-many", 'three calls by hand'],
  ['nested', 'byHand', '`{ lines: { include } }`', 'three calls by hand'],
  ['objectForm', 'arrayForm', '`{ lines: true }`', "`['lines']`"],
  ['narrowed', 'arrayForm', `\`{ lines: { select, limit: ${FIRST_LINES} } }\``, "`['lines']`"],
];

const contender = (name, operations, feature) => ({
  name,
  role: 'keywright',
  module,
  operations,
  settings: { feature },
});

const resultOf = (results, name, operation) =>
  results.find((result) => result.contender === name && result.operation === operation);
const ratioOf = (result, plain) => `${(result.throughput / plain.throughput).toFixed(2)}×`;

function commonTables({ results, probes }) {
  const common = results.filter(({ operation }) => COMMON.includes(operation));
  const table = (title, items, cell) =>
    pivot(title, items, {
      row: ({ contender }) => contender,
      column: ({ operation }) => operation,
      cell,
    });
  const plainOf = ({ operation }) => resultOf(results, 'plain', operation);
  return [
    table(
      'Throughput with / without',
      common.filter((result) => result.contender !== 'plain' && plainOf(result)),
      (result) => ratioOf(result, plainOf(result)),
    ),
    table(THROUGHPUT.title, common, THROUGHPUT.cell),
    table('Microseconds of server CPU a call', common, (result) =>
      formatNumber(result.serverMicroseconds),
    ),
    {
      title: 'Bytes a record',
      head: ['', '`MEMORY USAGE` of all keys'],
      rows: probes.map(({ contender, result }) => [contender, formatInteger(result)]),
    },
  ];
}

/** A row for each pair of results that the command line's filters left. */
const pairsTable = (title, pairs) => ({
  title,
  head: ['', 'calls a second', 'beside', 'calls a second', 'ratio'],
  rows: pairs
    .filter(({ result, plain }) => result && plain)
    .map(({ call, result, plainCall, plain }) => [
      call,
      THROUGHPUT.cell(result),
      plainCall,
      THROUGHPUT.cell(plain),
      ratioOf(result, plain),
    ]),
});

const ownCallsTable = ({ results }) =>
  pairsTable(
    "Each feature's own calls",
    Object.entries(FEATURES).flatMap(([feature, calls]) =>
      Object.entries(calls).map(([operation, [call, plainCall]]) => ({
        call: `${feature}: ${call}`,
        result: resultOf(results, feature, operation),
        plainCall,
        plain: resultOf(results, 'plain', operation),
      })),
    ),
  );

const includesTable = ({ results }) =>
  pairsTable(
    `Get with \`include\`, ${LINES} lines an order`,
    INCLUDES.map(([operation, plainOperation, call, plainCall]) => ({
      call,
      result: resultOf(results, 'many-to-many', operation),
      plainCall,
      plain: resultOf(results, 'many-to-many', plainOperation),
    })),
  );

export async function run({ compare, size }) {
  const records = size(5000, 500);
  const operations = [...new Set([...COMMON, ...Object.values(FEATURES).flatMap(Object.keys)])];
  const features = await compare({
    label: 'features',
    contenders: [
      contender('plain', operations),
      contender('control', COMMON),
      ...Object.entries(FEATURES).map(([name, calls]) =>
        contender(name, [...(name === 'if' ? ['update'] : COMMON), ...Object.keys(calls)], name),
      ),
    ],
    workload: new URL('../workloads/models.js', import.meta.url),
    settings: { records },
    operations,
    probes: ['bytesPerRecord'],
  });
  const includes = await compare({
    label: 'includes',
    contenders: [contender('many-to-many', undefined, 'many-to-many')],
    workload: new URL('../workloads/includes.js', import.meta.url),
    settings: { records },
    operations: [...new Set(INCLUDES.flatMap((pair) => pair.slice(0, 2)))],
  });
  const [ratios, ...details] = commonTables(features);
  return {
    notes: [
      `${formatInteger(records)} records, 64 callers. \`update\` sets the indexed \`total\`. \`control\` is a second plain order, so its ratios show the noise.`,
      "A decimal replaces an `'int'` of cents, a transformer wraps the email, a map or a record replaces a `'json'` value of three entries, a set replaces an array of three, and a union replaces a nested class. The partial index is on the `total` of the quarter of orders that are open. The composite key is two integers.",
    ],
    tables: [ratios, ownCallsTable(features), includesTable(includes), ...details],
    data: { features, includes },
  };
}
