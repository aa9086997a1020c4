import { dirname } from 'node:path';
import { ScopeError } from '../../common/errors';
import type { Table } from '../../records/table';
import { dumpLines, type DumpCounts, type DumpFinding } from '../../tools/dump/dump';
import { openStoredTables } from '../../tools/stored-tables';
import { Exit } from '../exit';
import { assertWritable, temporaryFolder, writeAtomically, type FileFlags } from '../files';
import type { Invocation } from '../invocation';
import { asText } from '../output';
import { describeId, tenantOf, type ScopeFlags } from '../scope';
import { nothingStored, storedTables } from '../tables';
import { counted } from '../text';

function describe(finding: DumpFinding): string {
  if ('key' in finding) return `Left out ${finding.key}: ${finding.reason}`;
  if ('id' in finding)
    return `Left out ${finding.entity} ${describeId(finding.id, finding.scope)}: ${finding.reason}`;
  const { entity, scopes, index } = finding;
  const ids = finding.ids.map((id, at) => describeId(id, scopes?.[at]));
  return `The records ${ids.join(', ')} of ${entity} share a value of the unique index ${index}, so a restore keeps only one; change the others, and run keywright check --repair.`;
}

/** Refuses an entity that was named, and that a dump of one tenant would leave out. */
function assertScoped({ layout }: Table, tenant: string): void {
  if (layout.tenantType) return void layout.tenantValue(tenant);
  throw new ScopeError(
    `${layout.schema.name} has no partition key, so its records are no tenant's; dump it without --scope.`,
  );
}

export async function run({ args, flags, output, connect }: Invocation<FileFlags & ScopeFlags>) {
  const { output: file } = flags;
  if (file !== undefined) assertWritable(file, flags.overwrite);
  const spoolIn = file === undefined ? temporaryFolder() : dirname(file);
  const context = await connect();
  const whole = args.length === 0;
  const tables = await (whole ? openStoredTables(context) : storedTables(context, args));
  const tenant = tenantOf(context, flags);
  if (tenant !== undefined && !whole) for (const table of tables) assertScoped(table, tenant);
  const report = {
    file,
    entities: 0,
    records: 0,
    keys: 0,
    unreadable: 0,
    duplicates: 0,
  };
  const onFinding = (finding: DumpFinding) => {
    report['ids' in finding ? 'duplicates' : 'unreadable']++;
    output.note(output.json ? JSON.stringify(finding) : describe(finding));
  };
  const onProgress = (counts: DumpCounts) => {
    Object.assign(report, counts);
    if (file === undefined && process.stdout.isTTY) return;
    output.progress('dump', counts.records + counts.keys);
  };
  async function* batches() {
    const options = { structuresOf: whole ? context : undefined, tenant, spoolIn, onProgress };
    for await (const lines of dumpLines(tables, onFinding, options)) {
      if (lines.length === 0) continue;
      if (tenant !== undefined && report.records + report.keys + report.unreadable === 0) {
        throw new ScopeError('This tenant has nothing to dump; check --scope and --prefix.');
      }
      if (tables.length + report.keys === 0) throw nothingStored(context);
      yield lines;
    }
  }
  async function* texts() {
    for await (const lines of batches()) yield asText(lines);
  }

  if (file === undefined) for await (const lines of batches()) await output.lines(lines);
  else {
    await writeAtomically(file, texts());
    const records = `${counted(report.records, 'record')} of ${counted(report.entities, 'entity', 'entities')}`;
    const keys = report.keys > 0 ? ` and ${counted(report.keys, 'key')} of structures` : '';
    await output.show(report, () => [`Wrote ${records}${keys} to ${file}.`]);
  }
  return report.unreadable + report.duplicates > 0 ? Exit.found : Exit.ok;
}
