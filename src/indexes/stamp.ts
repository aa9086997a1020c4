import { nextToken, TOKEN_LENGTH } from '../engine/keys/token';

/**
 * A record's stamp is a new revision and, if it expires, the time under which the deadline index
 * holds it, in base 36. That time is never after the record's true deadline.
 */
export function newStamp(deadline: number | undefined): string {
  return deadline === undefined ? nextToken() : nextToken() + deadline.toString(36);
}

export function deadlineOf(stamp: string): number | undefined {
  return stamp.length > TOKEN_LENGTH ? parseInt(stamp.slice(TOKEN_LENGTH), 36) : undefined;
}
