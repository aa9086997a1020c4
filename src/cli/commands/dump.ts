import { dirname } from 'node:path';
import { dumpLines, type DumpCounts, type DumpFinding } from '../../tools/dump/dump';
import { openStoredTables } from '../../tools/stored-tables';
import { Exit } from '../exit';
import { assertWritable, temporaryFolder, writeAtomically, type FileFlags } from '../files';
import type { Invocation } from '../invocation';
import { asText } from '../output';
import { nothingStored, storedTables } from '../tables';
import { counted } from '../text';

function describe(finding: DumpFinding): string {
  if ('key' in finding) return `Left out ${finding.key}: ${finding.reason}`;
  if ('id' in finding) return `Left out ${finding.entity} ${finding.id}: ${finding.reason}`;
  const { entity, ids, index } = finding;
  return `The records ${ids.join(', ')} of ${entity} share a value of the unique index ${index}, so a restore keeps only one; change the others, and run keywright check --repair.`;
}

export async function run({ args, flags, output, connect }: Invocation<FileFlags>) {
  const { output: file } = flags;
  if (file !== undefined) assertWritable(file, flags.overwrite);
  const spoolIn = file === undefined ? temporaryFolder() : dirname(file);
  const context = await connect();
  const whole = args.length === 0;
  const tables = await (whole ? openStoredTables(context) : storedTables(context, args));
  const report = {
    file,
    entities: tables.length,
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
    const options = { structuresOf: whole ? context : undefined, spoolIn, onProgress };
    for await (const lines of dumpLines(tables, onFinding, options)) {
      if (lines.length === 0) continue;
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
    const records = `${counted(report.records, 'record')} of ${counted(tables.length, 'entity', 'entities')}`;
    const keys = report.keys > 0 ? ` and ${counted(report.keys, 'key')} of structures` : '';
    await output.show(report, () => [`Wrote ${records}${keys} to ${file}.`]);
  }
  return report.unreadable + report.duplicates > 0 ? Exit.found : Exit.ok;
}
