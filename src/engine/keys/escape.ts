const RESERVED = /[:%{}"'`\\*?[\]\s\p{Cc}]/u;
const EVERY_RESERVED = new RegExp(RESERVED, 'gu');

function percent(character: string): string {
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** An id or value as one level of a key. */
export function escapeLevel(text: string): string {
  return RESERVED.test(text) ? text.replace(EVERY_RESERVED, percent) : text;
}

/** The text that `escapeLevel` was given. */
export function unescapeLevel(level: string): string {
  return decodeURIComponent(level);
}
