/**
 * In JSON, the read script joins a wide hash's short values into one text. `JSON.parse` interns each short
 * string that it meets, which costs several times as much as splitting one long string.
 */

/** Control characters that JSON spells briefly, and that values seldom hold. */
export const SEPARATOR = '\b';
/** Stands for a field that is not there. The script does not pack a hash in which this is a value. */
export const ABSENT = '\f';

/** The reply to an HMGET of `count` fields. Undefined if a value holds the separator: read it another way. */
export function unpackHash(reply: unknown, count: number): unknown {
  if (typeof reply !== 'string') return reply;
  const values: (string | false)[] = reply.split(SEPARATOR);
  if (values.length !== count) return undefined;
  if (reply.includes(ABSENT)) {
    for (let at = 0; at < count; at++) if (values[at] === ABSENT) values[at] = false;
  }
  return values;
}
