/** Single values as readable text. Each reader gives `undefined` for text that is not its type. */

import type { FieldType } from '../types';
import { dateFromText, dateToText } from './date-text';

/** A type that holds no other. */
export type LeafType = Exclude<FieldType, { kind: 'object' | 'array' }>;

export interface TextForm {
  write(value: unknown): string;
  read(text: string): unknown;
}

const INTEGER = /^-?\d+$/;
const itself = (text: string) => text;

export function textForm(type: LeafType): TextForm {
  switch (type.kind) {
    case 'string':
      return { write: itself, read: itself };
    case 'number':
      return { write: numberToText, read: numberFromText };
    case 'int':
      return { write: numberToText, read: intFromText };
    case 'boolean':
      return {
        write: (value) => (value ? 'true' : 'false'),
        read: (text) => (text === 'true' ? true : text === 'false' ? false : undefined),
      };
    case 'bigint':
      return { write: String, read: bigintFromText };
    case 'date':
      return { write: dateToText, read: dateFromText };
    case 'bytes':
      return { write: (value: Buffer) => value.toString('base64'), read: bytesFromText };
    case 'json':
      return { write: itself, read: jsonFromText };
    case 'enum':
      return { write: enumToText, read: enumReader(type.values) };
  }
}

export function numberToText(value: number): string {
  return value === 0 && 1 / value < 0 ? '-0' : `${value}`;
}

export function numberFromText(text: string): number | undefined {
  const value = +text;
  if (Number.isNaN(value)) return;
  // Unary plus also takes blank text, padding and other bases.
  return numberToText(value) === text || /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text)
    ? value
    : undefined;
}

function intFromText(text: string): number | undefined {
  const value = numberFromText(text);
  return Number.isSafeInteger(value) ? value : undefined;
}

export function bigintFromText(text: string): bigint | undefined {
  return INTEGER.test(text) ? BigInt(text) : undefined;
}

export function bytesFromText(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? bytes : undefined;
}

/** Parsed JSON, or `undefined`. The parser's own error would quote the text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function jsonFromText(text: string): string | undefined {
  return parseJson(text) === undefined ? undefined : text;
}

/** A string that could be taken for a number is quoted, so the text never depends on the members. */
function enumToText(value: string | number): string {
  if (typeof value === 'number') return numberToText(value);
  return value[0] === '"' || numberFromText(value) !== undefined ? JSON.stringify(value) : value;
}

/** Whether `value` is of a kind that the enum has. A newer class may have added the member. */
export function fitsEnum(members: readonly (string | number)[], value: unknown): boolean {
  return members.some((member) => typeof member === typeof value);
}

function enumReader(members: readonly (string | number)[]): (text: string) => unknown {
  const known = new Map(members.map((member) => [enumToText(member), member]));
  return (text) => {
    const member = known.get(text);
    if (member !== undefined) return member;
    const value = text[0] === '"' ? parseJson(text) : (numberFromText(text) ?? text);
    return fitsEnum(members, value) ? value : undefined;
  };
}
