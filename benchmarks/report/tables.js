import { sum } from '../harness/statistics.js';

const OPERATION_NAMES = {
  getByEmail: 'get by email',
  topEqual: 'top 20 equal',
  topRange: 'top 20 range',
  updateHot: 'update one record',
  insertMany: 'insert 100',
  getMany: 'get 100',
  deepPage: 'deep page',
  getByNumber: 'get by number',
  newest: 'top 20',
  placeOrder: 'order and stock',
};

export const operationName = (operation) => OPERATION_NAMES[operation] ?? operation;
export const callersName = (callers) => (callers === 1 ? '1 caller' : `${callers} callers`);
export const distinct = (values) => [...new Set(values)];

/** A number to three significant digits, with thousands separated. */
export const formatNumber = (value) =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
export const formatInteger = (value) => Math.round(value).toLocaleString('en-US');
export const formatPercent = (share) => `${Math.round(share * 100)}%`;
const formatShares = (values) =>
  values.map((value) => formatPercent(value / sum(values))).join(' / ');

/** Builds a table from a list. `row`, `column` and `cell` give each item's position and text. */
export function pivot(title, items, { row, column, cell }) {
  const columns = distinct(items.map(column));
  const rows = distinct(items.map(row)).map((name) => [
    name,
    ...columns.map((heading) => {
      const item = items.find((other) => row(other) === name && column(other) === heading);
      return item ? cell(item) : '–';
    }),
  ]);
  return { title, head: ['', ...columns], rows };
}

// The metrics that `resultTables` can show: each has a title and formats a result as a cell.
export const THROUGHPUT = {
  title: 'Calls a second',
  cell: ({ throughput, spread, rounds }) =>
    formatNumber(throughput) + (rounds.length > 1 ? ` ±${formatPercent(spread)}` : ''),
};
export const LATENCY = {
  title: 'Milliseconds a call, p50 / p99',
  cell: ({ p50Ms, p99Ms }) => `${formatNumber(p50Ms)} / ${formatNumber(p99Ms)}`,
};
export const SERVER_TIME = {
  title: 'Microseconds of server CPU a call',
  cell: ({ serverMicroseconds }) => formatNumber(serverMicroseconds),
};
export const SERVER_SHARES = {
  title: "Each shard's share of server CPU",
  cell: ({ serverShares }) => formatShares(serverShares),
};
export const ROUND_TRIPS = {
  title: 'Round trips a call',
  cell: ({ roundTrips }) => formatNumber(roundTrips),
};

/** The name of a result's row: its operation, prefixed with its `label` if it has one. */
export const rowName = ({ label, operation }) =>
  (label ? `${label}: ` : '') + operationName(operation);

/** A table of operations by contenders for each of `metrics` and each number of callers. */
export function resultTables(results, metrics) {
  return metrics.flatMap(({ title, cell }) =>
    distinct(results.map(({ callers }) => callers)).map((callers) =>
      pivot(
        `${title}, ${callersName(callers)}`,
        results.filter((result) => result.callers === callers),
        { row: rowName, column: ({ contender }) => contender, cell },
      ),
    ),
  );
}

export const bytesTable = (loads) =>
  pivot('Bytes a record', loads, {
    row: ({ label }) => label ?? 'used_memory',
    column: ({ contender }) => contender,
    cell: ({ bytesPerRecord }) => formatInteger(bytesPerRecord),
  });

export const keySharesTable = (loads) =>
  pivot("Each shard's share of keys", loads, {
    row: () => 'keys',
    column: ({ contender }) => contender,
    cell: ({ keys }) => formatShares(keys),
  });
