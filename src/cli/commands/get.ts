import { visible } from '../../orm/session/visible';
import type { CompiledSchema } from '../../records/compiled-schema';
import { parseJson } from '../../schema/codec/json-values';
import { Exit, type ExitCode } from '../exit';
import type { Invocation } from '../invocation';
import { RecordView } from '../record-view';
import { requiredTenant, type ScopeFlags } from '../scope';
import { storedTables } from '../tables';
import { Columns } from '../text';

/** A composite id is JSON, as reports print it, or its values with commas between them. */
function parseId({ compositeKey }: CompiledSchema, text: string): unknown {
  if (!compositeKey) return text;
  if (text.startsWith('{')) return parseJson(text);
  return compositeKey.isText(text) ? compositeKey.value(text) : text;
}

export async function run({
  args: [entity, ...ids],
  flags,
  output,
  connect,
}: Invocation<ScopeFlags & { withDeleted?: boolean }>) {
  const [table] = await storedTables(await connect(), [entity]);
  const { layout, records } = await table.attempt(async (layout) => {
    const tenant = requiredTenant(layout, flags, 'name the tenant with --scope');
    const wanted = ids.map((id) => layout.idIn(tenant, layout.idText(parseId(layout, id))));
    const found = { layout, records: await layout.records.load(wanted), select: undefined };
    return visible({ showsDeleted: flags.withDeleted === true }, found);
  });
  const view = new RecordView(layout.schema.fields);
  let code: ExitCode = Exit.ok;
  for (const [at, stored] of records.entries()) {
    if (!stored) code = Exit.found;
    if (!stored && !output.json) output.note(`No record of ${entity} has the id ${ids[at]}.`);
    await output.show(stored && view.json(stored.row), () => {
      if (!stored) return [];
      const rows = view.cells(stored.row).map((cell, field) => [view.names[field], cell]);
      return [...(at > 0 ? [''] : []), ...new Columns().lines(rows)];
    });
  }
  return code;
}
