/** Single values as readable text. Each reader gives `undefined` for text that is not its type. */

const INTEGER = /^-?\d+$/;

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

export function intFromText(text: string): number | undefined {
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
export function enumToText(value: string | number): string {
  if (typeof value === 'number') return numberToText(value);
  return value[0] === '"' || numberFromText(value) !== undefined ? JSON.stringify(value) : value;
}

/** Whether `value` is of a kind that the enum has. A newer class may have added the member. */
export function fitsEnum(members: readonly (string | number)[], value: unknown): boolean {
  return members.some((member) => typeof member === typeof value);
}

export function enumReader(members: readonly (string | number)[]): (text: string) => unknown {
  const known = new Map(members.map((member) => [enumToText(member), member]));
  return (text) => {
    const member = known.get(text);
    if (member !== undefined) return member;
    const value = text[0] === '"' ? parseJson(text) : (numberFromText(text) ?? text);
    return fitsEnum(members, value) ? value : undefined;
  };
}
