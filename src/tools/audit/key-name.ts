/**
 * Key names in the audit are latin1 strings, one character for each byte, since a key may be
 * binary.
 */
import { isUtf8 } from 'node:buffer';

const PLAIN = /^[ -[\]-~]*$/;
const SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}/;
const NOT_PLAIN = new RegExp(`${SEQUENCE.source}|[^ -[\\]-~]`, 'g');
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u;

/** A name as text, with `\xNN` for each byte that is not printable UTF-8, as redis-cli reads it. */
export function nameText(name: string): string {
  if (PLAIN.test(name)) return name;
  return name.replace(NOT_PLAIN, (sequence) => {
    if (sequence === '\\') return '\\\\';
    const bytes = Buffer.from(sequence, 'latin1');
    if (isUtf8(bytes) && !UNPRINTABLE.test(bytes.toString())) return bytes.toString();
    return bytes.toString('hex').replace(/../g, '\\x$&');
  });
}

/** Whether a name is UTF-8 with no white space, control character or quote. */
export function isCleanName(name: string): boolean {
  if (/^[!#-&(-_a-~]*$/.test(name)) return true;
  const bytes = Buffer.from(name, 'latin1');
  return isUtf8(bytes) && !/[\s\p{Cc}"'`]/u.test(bytes.toString());
}

/** The part of a name that decides its Cluster slot, if it has one. */
export function hashtagOf(name: string): string | undefined {
  const open = name.indexOf('{');
  const close = open < 0 ? -1 : name.indexOf('}', open);
  return close > open + 1 ? name.slice(open, close + 1) : undefined;
}

const MAX_LEVELS = 12;
const MAX_LEVEL_BYTES = 48;

/** The placeholder for a level that has too many different values to list. */
export const WILDCARD = '*';

const SHAPES: readonly (readonly [RegExp, string])[] = [
  [/^-?\d+$/, '<int>'],
  [/^[^@{]+@[^@]+\.[^@]+$/, '<email>'],
  [/^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i, '<uuid>'],
  [/^[\da-f]{16,}$/i, '<hex>'],
  [/^[0-7][\dA-HJKMNP-TV-Z]{25}$/, '<ulid>'],
  [/^\d{4}-\d\d-\d\d$/, '<date>'],
];

function labelOf(level: string): string {
  if (level.length > 8 * MAX_LEVEL_BYTES) return WILDCARD;
  if (!/[\d@]/.test(level)) return level.length > MAX_LEVEL_BYTES ? WILDCARD : level;
  for (const [shape, label] of SHAPES) if (shape.test(level)) return label;
  if (level.length > MAX_LEVEL_BYTES) return WILDCARD;
  return level.replace(/(?<![a-z\d])\d+(?![a-z\d])/gi, '<int>');
}

/** A name's levels, with a placeholder for each that looks like an id. */
export function patternOf(name: string): string[] {
  const labels = name.split(':', MAX_LEVELS + 1).map(labelOf);
  if (labels.length > MAX_LEVELS) labels[MAX_LEVELS] = WILDCARD;
  return labels;
}
