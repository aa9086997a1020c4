const OPERATION_NAMES = {
  getByEmail: 'get by email',
  topEqual: 'top 20 equal',
  topRange: 'top 20 range',
  updateHot: 'update one record',
  insertMany: 'insert 100',
  getMany: 'get 100',
  deepPage: 'deep page',
};

export const operationName = (operation) => OPERATION_NAMES[operation] ?? operation;
export const callersName = (callers) => (callers === 1 ? '1 caller' : `${callers} callers`);
export const distinct = (values) => [...new Set(values)];

/** A number to three significant digits, with thousands separated. */
export const figure = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
export const whole = (value) => Math.round(value).toLocaleString('en-US');
export const percent = (share) => `${Math.round(share * 100)}%`;

/** Lays items out in a table, by the row and column that each one names. */
export function pivot(title, items, { corner = '', row, column, cell }) {
  const columns = distinct(items.map(column));
  const rows = distinct(items.map(row)).map((name) => [
    name,
    ...columns.map((heading) => {
      const item = items.find((other) => row(other) === name && column(other) === heading);
      return item ? cell(item) : '–';
    }),
  ]);
  return { title, head: [corner, ...columns], rows };
}

/** What can be shown of a result: a title and the text of a cell. */
export const THROUGHPUT = {
  title: 'Calls a second',
  cell: ({ throughput, spread, rounds }) =>
    figure(throughput) + (rounds.length > 1 ? ` ±${percent(spread)}` : ''),
};
export const LATENCY = {
  title: 'Milliseconds a call, p50 / p99',
  cell: ({ p50Ms, p99Ms }) => `${figure(p50Ms)} / ${figure(p99Ms)}`,
};
export const SERVER_TIME = {
  title: 'Microseconds of server CPU a call',
  cell: ({ serverMicroseconds }) => figure(serverMicroseconds),
};
export const ROUND_TRIPS = { title: 'Round trips a call', cell: (r) => figure(r.roundTrips) };

/** The operation of a result, after its `label` if it has one. */
export const subjectOf = ({ label, operation }) =>
  (label ? `${label}: ` : '') + operationName(operation);

/** A table of operations by contenders for each of `views` and each number of callers. */
export function resultTables(results, views) {
  return views.flatMap(({ title, cell }) =>
    distinct(results.map(({ callers }) => callers)).map((callers) =>
      pivot(
        `${title}, ${callersName(callers)}`,
        results.filter((result) => result.callers === callers),
        { row: subjectOf, column: ({ contender }) => contender, cell },
      ),
    ),
  );
}

export const bytesTable = (loads) =>
  pivot('Bytes a record', loads, {
    row: ({ label }) => label ?? 'used_memory',
    column: ({ contender }) => contender,
    cell: ({ bytesPerRecord }) => whole(bytesPerRecord),
  });
