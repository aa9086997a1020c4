import { Finder } from '../../query/finder';
import { Exit } from '../exit';
import { orderOf, whereOf, type FindFlags } from '../filters';
import type { Invocation } from '../invocation';
import { RecordView } from '../record-view';
import { storedTables } from '../tables';
import { clipped, Columns } from '../text';

/** On a terminal, a longer value is cut so that rows stay in line. */
const CELL_WIDTH = 40;

export async function run({
  args: [entity, ...words],
  flags,
  output,
  connect,
}: Invocation<FindFlags>) {
  const [table] = await storedTables(await connect(), [entity]);
  const { sweeper } = table;
  const finder = new Finder(table, sweeper);
  const { order, select, limit, offset, scan } = flags;
  const filter = { where: whereOf(finder.querySchema(table.layout), words, flags), scan };
  if (flags.count) {
    await output.lines([String(await finder.count(filter))]);
    return Exit.ok;
  }
  // A sweep in the background would write, and listing records needs none.
  await sweeper.stop();

  const columns = new Columns();
  const fit = (cell: string) => (process.stdout.isTTY ? clipped(cell, CELL_WIDTH) : cell);
  let shown = 0;
  const query = { ...filter, orderBy: order && orderOf(order), select, limit, offset };
  for await (const found of finder.steps(query)) {
    const view = new RecordView(found.layout.schema.fields, found.select);
    const rows = found.records.map((stored) => stored!.row);
    if (output.json) await output.lines(rows.map((row) => JSON.stringify(view.json(row))));
    else if (rows.length > 0) {
      const cells = rows.map((row) => view.cells(row).map(fit));
      await output.lines(columns.lines(shown === 0 ? [view.names, ...cells] : cells));
    }
    shown += rows.length;
  }
  if (shown === 0 && !output.json) output.note(`No record of ${entity} matches.`);
  return Exit.ok;
}
