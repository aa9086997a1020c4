/** How a message's receive count is stored. The message itself stays the plain value that was pushed. */
import { createHash } from 'node:crypto';
import { nextToken } from '../engine/keys/token';
import type { RawValue } from './core/values';

const DELAYED = 'delayed';

let takes = 0;

/** Messages that are due in the same millisecond return in the order of their tokens. */
export function risingToken(): string {
  return `${1e6 + (takes++ % 1e6)}${nextToken()}`;
}

/** The token of a later delivery than the first, which has a bare token. */
export function countedToken(token: string, receiveCount: number): string {
  return `${token}.${receiveCount}`;
}

/** A delayed message gets a new token, so that its last consumer can no longer acknowledge it. */
export function delayedToken(token: string): string {
  return `${token}.${DELAYED}`;
}

export function isDelayed(token: string): boolean {
  return token.endsWith(`.${DELAYED}`);
}

export function receiveCountOf(token: string): number {
  return Number(token.split('.')[1]) || 1;
}

function digest(raw: RawValue): string {
  return createHash('sha1').update(raw).digest('base64url').slice(0, 11);
}

/**
 * The receive count of a message that returns to the queue. A 0.1.0 consumer takes a message and
 * leaves its entry, so the entry has a digest that keeps it from being applied to another value.
 */
export function countEntry(raw: RawValue, receiveCount: number): string {
  return `${receiveCount}:${digest(raw)}`;
}

/** The count in an entry, or 0 if the entry is another message's. */
export function countInEntry(entry: string, raw: RawValue): number {
  const [count, expected] = entry.split(':');
  return expected === digest(raw) ? Number(count) : 0;
}
