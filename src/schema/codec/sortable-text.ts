/**
 * Encodes values as text that sorts as they do, for the parts of index members. It uses only U+0003
 * to U+D7FF, where JavaScript's order of strings and Redis's order of their UTF-8 bytes agree. The
 * characters below that range are left for the separators of a member.
 */

/** Starts the escape of a control character. */
const LOW_ESCAPE = '\x03';
/** Digits are base 64, from this character code up. */
const ZERO = 0x30;
/** An integer starts with this code, plus its number of digits, or minus if it is negative. */
const LENGTH_ZERO = 0x50;
/** Starts the escape of a character from this one up. */
const HIGH = 0xd7ff;

/* eslint-disable no-control-regex */
const NEEDS_ESCAPE = /[\0-\x03\uD7FF-\uFFFF]/;
const TO_ESCAPE = /[\0-\x03\uD7FF-\u{10FFFF}]/gu;
const ESCAPED = /\x03.|\uD7FF..../gs;
/* eslint-enable no-control-regex */

const char = String.fromCharCode;

function escapeCharacter(character: string): string {
  const point = character.codePointAt(0)!;
  if (point < HIGH) return LOW_ESCAPE + char(ZERO + point);
  return char(HIGH, ...[18, 12, 6, 0].map((shift) => ZERO + ((point >> shift) & 63)));
}

function unescapeCharacter(escape: string): string {
  let point = 0;
  for (let i = 1; i < escape.length; i++) point = point * 64 + escape.charCodeAt(i) - ZERO;
  return String.fromCodePoint(point);
}

/** The part for a string. `folded` is set in a case-insensitive index. */
export function textPart(value: string, folded: boolean): string {
  const text = folded ? fold(value) : value;
  return NEEDS_ESCAPE.test(text) ? text.replace(TO_ESCAPE, escapeCharacter) : text;
}

/** The inverse of `textPart`, for text that was not folded. */
export function textOfPart(part: string): string {
  return NEEDS_ESCAPE.test(part) ? part.replace(ESCAPED, unescapeCharacter) : part;
}

/** The part for an integer: its sign and length, then its digits, inverted if it is negative. */
export function integerPart(value: number | bigint): string {
  const flip = value < 0 ? 63 : 0;
  let digits = '';
  if (typeof value === 'bigint') {
    for (let rest = flip ? -value : value; rest > 0n; rest >>= 6n) {
      digits = char(ZERO + (Number(rest & 63n) ^ flip)) + digits;
    }
  } else {
    for (let rest = Math.abs(value); rest > 0; rest = Math.floor(rest / 64)) {
      digits = char(ZERO + ((rest % 64) ^ flip)) + digits;
    }
  }
  return char(LENGTH_ZERO + (flip ? -digits.length : digits.length)) + digits;
}

/** The value of a safe integer's part. */
export function safeIntegerOfPart(part: string): number {
  const flip = part.charCodeAt(0) < LENGTH_ZERO ? 63 : 0;
  let size = 0;
  for (let i = 1; i < part.length; i++) size = size * 64 + ((part.charCodeAt(i) - ZERO) ^ flip);
  return flip ? -size : size;
}

/** The decimal text of any integer's part. */
export function integerOfPart(part: string): string {
  if (part.length <= 9) return String(safeIntegerOfPart(part));
  const flip = part.charCodeAt(0) < LENGTH_ZERO ? 63 : 0;
  let size = 0n;
  for (let i = 1; i < part.length; i++)
    size = size * 64n + BigInt((part.charCodeAt(i) - ZERO) ^ flip);
  return flip ? `-${size}` : String(size);
}

const bits = new DataView(new ArrayBuffer(8));

/** The part for a double: 2^63 plus or minus its magnitude's bits, without trailing zero digits. */
export function numberPart(value: number): string {
  bits.setFloat64(0, Math.abs(value));
  let high = bits.getUint32(0);
  let low = bits.getUint32(4);
  if (value < 0) {
    high = 2 ** 31 - high - (low === 0 ? 0 : 1);
    low = -low >>> 0;
  } else high += 2 ** 31;
  let digits = '';
  do {
    digits += char(ZERO + (high >>> 26));
    high = (high << 6) | (low >>> 26);
    low <<= 6;
  } while (high !== 0 || low !== 0);
  return digits;
}

/** The inverse of `numberPart`, which has one part for both zeros. */
export function numberOfPart(part: string): number {
  const digit = (i: number) => (i < part.length ? part.charCodeAt(i) - ZERO : 0);
  let high = 0;
  let low = digit(5) & 15;
  for (let i = 0; i < 5; i++) high = high * 64 + digit(i);
  for (let i = 6; i < 10; i++) low = low * 64 + digit(i);
  high = high * 4 + (digit(5) >> 4);
  low = low * 16 + (digit(10) >> 2);
  const negative = high < 2 ** 31;
  bits.setUint32(0, negative ? 2 ** 31 - high - (low === 0 ? 0 : 1) : high - 2 ** 31);
  bits.setUint32(4, negative ? -low >>> 0 : low);
  return negative ? -bits.getFloat64(0) : bits.getFloat64(0);
}

/** The form in which a case-insensitive index compares text. */
export function fold(text: string): string {
  return text.normalize('NFC').toLowerCase();
}
