/**
 * The order-preserving text in ordered indexes. A member is one part for each indexed value, each
 * closed by END, and then the id's part. Parts use only U+0001 to U+D7FF, where JavaScript's order
 * of strings and Redis's order of their UTF-8 bytes agree, and they travel in JSON as they are.
 */
import type { FieldType } from '../schema/types';

/** The part for null or unset. It sorts before every value. */
export const NULL_PART = '\x01';
/** The part for an array with no elements. */
export const EMPTY_PART = '\x01\x01';
/** Closes a part. It sorts before all that can continue one. */
export const END = '\x02';
/** The least text after `part + END + anything` is `part + PAST_END`. */
export const PAST_END = '\x03';
/** Sorts after every member. */
export const TOP = '\uE000';

/** Digits are base 64, from this character code up. */
const ZERO = 0x30;
/** An integer starts with this code, plus its number of digits, or minus if it is negative. */
const LENGTH_ZERO = 0x50;
const HIGH = 0xd7ff;

/* eslint-disable no-control-regex */
const NEEDS_ESCAPE = /[\0-\x03\uD7FF-\uFFFF]/;
const TO_ESCAPE = /[\0-\x03\uD7FF-\u{10FFFF}]/gu;
const ESCAPED = /\x03.|\uD7FF..../gs;
/* eslint-enable no-control-regex */

const char = String.fromCharCode;

function escapeCharacter(character: string): string {
  const point = character.codePointAt(0)!;
  if (point < HIGH) return PAST_END + char(ZERO + point);
  return char(HIGH, ...[18, 12, 6, 0].map((shift) => ZERO + ((point >> shift) & 63)));
}

function unescapeCharacter(escape: string): string {
  let point = 0;
  for (let i = 1; i < escape.length; i++) point = point * 64 + escape.charCodeAt(i) - ZERO;
  return String.fromCodePoint(point);
}

function textPart(text: string): string {
  return NEEDS_ESCAPE.test(text) ? text.replace(TO_ESCAPE, escapeCharacter) : text;
}

function integerPart(value: number | bigint): string {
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

/** The decimal text of an integer's part. */
export function integerOfPart(part: string): string {
  const flip = part.charCodeAt(0) < LENGTH_ZERO ? 63 : 0;
  const digit = (i: number) => (part.charCodeAt(i) - ZERO) ^ flip;
  let size: number | bigint;
  if (part.length <= 9) {
    size = 0;
    for (let i = 1; i < part.length; i++) size = size * 64 + digit(i);
  } else {
    size = 0n;
    for (let i = 1; i < part.length; i++) size = size * 64n + BigInt(digit(i));
  }
  return flip ? `-${size}` : String(size);
}

const bits = new DataView(new ArrayBuffer(8));

/** 2^63 plus or minus the double's magnitude bits, without trailing zeros, so round ones are short. */
function numberPart(value: number): string {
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

/** The form in which a case-insensitive index compares text. */
export function fold(text: string): string {
  return text.normalize('NFC').toLowerCase();
}

/** The part for one row value. */
export function partOf(type: FieldType, value: unknown, folded: boolean): string {
  if (value === undefined || value === null) return NULL_PART;
  switch (type.kind) {
    case 'string':
      return textPart(folded ? fold(value as string) : (value as string));
    case 'number':
      return numberPart(value as number);
    case 'int':
    case 'date':
    case 'bigint':
      return integerPart(value as number | bigint);
    case 'boolean':
      return value ? '1' : '0';
    case 'bytes':
      return (value as Buffer).toString('hex');
    case 'enum':
      if (typeof value === 'number') return `0${numberPart(value)}`;
      return `1${textPart(folded ? fold(value as string) : (value as string))}`;
    default:
      return '1'; // objects and JSON are only ever compared with null
  }
}

/** The id, as text, at the end of a member or a sort key. */
export function idOfMember(idType: FieldType, member: string): string {
  const part = member.slice(member.lastIndexOf(END) + 1);
  if (idType.kind !== 'string') return integerOfPart(part);
  return NEEDS_ESCAPE.test(part) ? part.replace(ESCAPED, unescapeCharacter) : part;
}
