import type { Table } from '../../records/table';
import { valueAt } from '../../schema/paths';
import type { Finder } from '../finder';
import { FILTER_OPTIONS, parseQuery } from '../parse';
import { withinTenant } from '../tenant-query';
import { planCovering, readCovering } from './covering';
import { Groups } from './groups';
import { parseAggregate } from './parse';

const WITH_SELECT = [...FILTER_OPTIONS, 'select'];

/** The groups from index entries alone. Undefined if no index covers the aggregate. */
function fromEntries(finder: Finder, table: Table, input: unknown): Promise<Groups | undefined> {
  return table.attempt(async (layout) => {
    const [schema, set] = [finder.querySchema(layout), finder.recordSet(layout)];
    const aggregation = parseAggregate(schema, input);
    const { columns, filter } = aggregation;
    const query = withinTenant(parseQuery(schema, filter, FILTER_OPTIONS), set);
    // Across tenants no one range holds the matches.
    if (layout.tenantType && set.tenant === undefined) return undefined;
    const covering = await planCovering(set, schema, query, columns);
    // An expired record stays in the indexes until it is swept.
    if (!covering || !(await table.sweeper.catchUp(layout, set.partitions))) return undefined;
    const groups = new Groups(schema, aggregation);
    return (await readCovering(set, covering, columns, (values) => groups.add(values)))
      ? groups
      : undefined;
  });
}

async function fromRecords(finder: Finder, table: Table, input: unknown): Promise<Groups> {
  const schema = finder.querySchema(table.layout);
  const aggregation = parseAggregate(schema, input);
  const { columns, filter } = aggregation;
  const groups = new Groups(schema, aggregation);
  const select = columns.map(({ path }) => path.property.split('.')[0]);
  for await (const { records } of finder.steps({ ...filter, select }, WITH_SELECT)) {
    for (const stored of records) groups.add(columns.map(({ path }) => valueAt(stored!.row, path)));
  }
  return groups;
}

/** One row for each group of a query's matches. */
export async function aggregate(finder: Finder, table: Table, input: unknown): Promise<object[]> {
  return (
    (await fromEntries(finder, table, input)) ?? (await fromRecords(finder, table, input))
  ).rows();
}
