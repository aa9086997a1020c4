import { dumpLines } from '../../../src/tools/dump/dump';
import { restore } from '../../../src/tools/dump/restore';
import { openStoredTables } from '../../../src/tools/stored-tables';

/** A dump of a whole prefix. `between` runs between the steps of its walk, with the records so far. */
export async function dump(
  { context },
  findings: any[] = [],
  between?: (records: number) => any,
  tenant?: string,
) {
  let text = '';
  let records = 0;
  const options = {
    structuresOf: context,
    tenant,
    onProgress: (counts) => (records = counts.records),
  };
  const tables = await openStoredTables(context);
  for await (const lines of dumpLines(tables, (one) => void findings.push(one), options)) {
    for (const line of lines) text += `${line}\n`;
    if (!text) await between?.(records);
  }
  return text;
}

export async function restored({ context }, text, options = {}) {
  const lines: any[] = [];
  const onRejected = (line) => void lines.push(line);
  return { ...(await restore(context, [Buffer.from(text)], { ...options, onRejected })), lines };
}
