import { dumpLines } from '../../../src/tools/dump/dump';
import { restore } from '../../../src/tools/dump/restore';
import { openStoredTables } from '../../../src/tools/stored-tables';

export async function dump({ context }, unreadable: any[] = []) {
  let text = '';
  for await (const lines of dumpLines(
    await openStoredTables(context),
    (one) => void unreadable.push(one),
  )) {
    for (const line of lines) text += `${JSON.stringify(line)}\n`;
  }
  return text;
}

export async function restored({ context }, text, options = {}) {
  const lines: any[] = [];
  const onRejected = (line) => void lines.push(line);
  return { ...(await restore(context, [Buffer.from(text)], { ...options, onRejected })), lines };
}
