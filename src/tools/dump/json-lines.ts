import { isUtf8 } from 'node:buffer';
import { LimitError, ValidationError } from '../../common/errors';
import { isRecord } from '../../common/values';
import { parseJson } from '../../schema/codec/json-values';

/** A line that is not blank: its object, or why it has none. */
export type JsonLine = { readonly number: number } & (
  { readonly json: Record<string, unknown> } | { readonly problem: string }
);

/** Room for the largest record, with every byte escaped. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;
const BOM = '\xef\xbb\xbf';

/** `bytes` is the line as latin1, one character for each byte. */
function parse(bytes: string, number: number): JsonLine | [] {
  if (number === 1 && /^(?:\xff\xfe|\xfe\xff|\{\0|\0\{)/.test(bytes)) {
    throw new ValidationError(
      'The dump is saved as UTF-16; save it as UTF-8, or dump with --output.',
    );
  }
  let text = bytes;
  if (/[\x80-\xff]/.test(bytes)) {
    const buffer = Buffer.from(bytes.startsWith(BOM) ? bytes.slice(BOM.length) : bytes, 'latin1');
    if (!isUtf8(buffer))
      return { number, problem: 'It is not UTF-8 text; save the dump as UTF-8.' };
    text = buffer.toString();
  }
  if (!/\S/.test(text)) return [];
  const json = parseJson(text);
  if (isRecord(json)) {
    return { number, json };
  }
  return { number, problem: 'It is not a whole JSON object.' };
}

/** The lines of a stream of JSON Lines, a chunk at a time. */
export async function* readLines(
  input: AsyncIterable<Buffer> | Iterable<Buffer>,
): AsyncGenerator<JsonLine[]> {
  let partial = '';
  let count = 0;
  let afterReturn = false;
  for await (const chunk of input) {
    if (chunk.length === 0) continue;
    const text: string = chunk.toString('latin1', afterReturn && chunk[0] === 10 ? 1 : 0);
    afterReturn = text.endsWith('\r');
    const pieces = text.split(/\r\n?|\n/);
    pieces[0] = partial + pieces[0];
    if (pieces[0].length > MAX_LINE_BYTES) {
      throw new LimitError(`Line ${count + 1} is over ${MAX_LINE_BYTES} bytes; is this a dump?`);
    }
    partial = pieces.pop()!;
    if (pieces.length > 0) yield pieces.flatMap((piece) => parse(piece, ++count));
  }
  yield [parse(partial, count + 1)].flat();
}
