import { randomInt } from 'node:crypto';

export const TOKEN_LENGTH = 8;

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
const PAIRS = [...DIGITS].flatMap((high) => [...DIGITS].map((low) => high + low));

let head = '';
let tail = PAIRS.length;

/**
 * Eight characters that identify one stamp, page or writer. Each run of 4,096 starts from 36 fresh
 * random bits, and a token is only ever compared with others of the same record, index or hashtag.
 */
export function nextToken(): string {
  if (tail === PAIRS.length) {
    head = [0, 1, 2].map(() => PAIRS[randomInt(PAIRS.length)]).join('');
    tail = 0;
  }
  return head + PAIRS[tail++];
}
