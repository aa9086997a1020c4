import { dumpLines, type UnreadableRecord } from '../../tools/dump/dump';
import { Exit } from '../exit';
import { assertWritable, writeAtomically, type FileFlags } from '../files';
import type { Invocation } from '../invocation';
import { asText } from '../output';
import { storedTables } from '../tables';
import { counted } from '../text';

export async function run({ args, flags, output, connect }: Invocation<FileFlags>) {
  const { output: file } = flags;
  if (file !== undefined) assertWritable(file, flags.overwrite);
  const tables = await storedTables(await connect(), args);
  const report = { file, entities: tables.length, records: 0, unreadable: 0 };
  const onUnreadable = (record: UnreadableRecord) => {
    report.unreadable++;
    const { entity, id, reason } = record;
    output.note(output.json ? JSON.stringify(record) : `Left out ${entity} ${id}: ${reason}`);
  };
  async function* texts() {
    for await (const lines of dumpLines(tables, onUnreadable)) {
      if (lines.length > 0 && 'record' in lines[0]) report.records += lines.length;
      if (file !== undefined || !process.stdout.isTTY) output.progress('dump', report.records);
      yield lines.map((line) => JSON.stringify(line));
    }
  }
  async function* joined() {
    for await (const lines of texts()) yield asText(lines);
  }

  if (file === undefined) for await (const lines of texts()) await output.lines(lines);
  else {
    await writeAtomically(file, joined());
    const what = `${counted(report.records, 'record')} of ${counted(tables.length, 'entity', 'entities')}`;
    await output.show(report, () => [`Wrote ${what} to ${file}.`]);
  }
  return report.unreadable > 0 ? Exit.found : Exit.ok;
}
