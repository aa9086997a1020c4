import { nextToken, TOKEN_LENGTH } from '../engine/keys/token';

/**
 * A stamp is a revision token, new on each write. If the record expires, its time in the deadline
 * index follows, in base 36. That time is never after the record's true deadline.
 */
export function newStamp(deadline: number | undefined): string {
  return deadline === undefined ? nextToken() : nextToken() + deadline.toString(36);
}

export function deadlineOf(stamp: string): number | undefined {
  return stamp.length > TOKEN_LENGTH ? parseInt(stamp.slice(TOKEN_LENGTH), 36) : undefined;
}
