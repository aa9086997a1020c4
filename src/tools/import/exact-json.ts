/** Parses other programs' JSON without rounding the numbers that a double cannot hold. */
import { randomUUID } from 'node:crypto';
import { parseJson } from '../../schema/codec/json-values';
import { losesDigits } from '../../schema/field-types/number';

/** A number in JSON that would lose digits as a JavaScript number. */
export class LongNumber {
  constructor(readonly text: string) {}
}

const MAY_LOSE = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARK = randomUUID();

/** Parses JSON, with a `LongNumber` for each number that would lose digits. Undefined if invalid. */
export function parseExactJson(text: string): unknown {
  const body = text.startsWith('\ufeff') ? text.slice(1) : text;
  const json = parseJson(body);
  if (json === undefined || !MAY_LOSE.test(body)) return json;
  const marked = body.replace(TOKEN, (token) =>
    token[0] !== '"' && losesDigits(token) ? `"${MARK}${token}"` : token,
  );
  if (marked.length === body.length) return json;
  try {
    return JSON.parse(marked, (_, value: unknown) =>
      typeof value === 'string' && value.startsWith(MARK)
        ? new LongNumber(value.slice(MARK.length))
        : value,
    );
  } catch {
    return undefined; // it nests too deeply to be revived
  }
}
