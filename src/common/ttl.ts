/** Times to live. Users give and get seconds; everywhere inside they are milliseconds. */
import { ValidationError } from './errors';
import { ANY, checkArgument, checkOptions, type Rule, type Rules } from './options';
import type { Policy } from './policy';

/** The last argument of a write. */
export interface WriteOptions {
  /** Seconds to live from now, or `null` for no deadline. */
  ttl?: number | null | undefined;
}

/** Milliseconds to live, or null for no deadline. */
export type Ttl = number | null;

const WRITE_RULES: Rules<WriteOptions> = { ttl: ANY };

export const toMilliseconds = (seconds: number): number => Math.ceil(seconds * 1000);

/** What `ttl()` gives for a time that is left. */
export const toSecondsLeft = (left: Ttl): number | null => left && Math.ceil(left / 1000);

/** The time left in a reply to PTTL; undefined if the key does not exist. */
export function fromPttl(reply: unknown): Ttl | undefined {
  const left = Number(reply);
  return left === -2 ? undefined : left === -1 ? null : left;
}

/** Checks the seconds, or the null, that a user gave to a call on an entity or a structure. */
export function parseTtl(entity: string, seconds: unknown, rule: Rule, { strict }: Policy): Ttl {
  if (seconds !== null)
    return toMilliseconds(checkArgument(entity, 'ttl', seconds as number, rule));
  if (!strict) return null;
  throw new ValidationError(`The strict policy keeps a deadline on ${entity}.`, { entity });
}

/** The unchecked `ttl` in a write's options. */
export function ttlOption(entity: string, options: unknown): unknown {
  if (options === undefined) return undefined;
  return checkOptions(options, WRITE_RULES, { label: `A write to ${entity}`, entity }).ttl;
}
