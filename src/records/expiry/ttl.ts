import { SchemaError, ValidationError } from '../../common/errors';
import { checkOptions } from '../../query/parse';
import type { Table } from '../table';

/** The last argument of a write. */
export interface WriteOptions {
  /** Seconds for the record to live from now, or `null` for no deadline. */
  ttl?: number | null | undefined;
}

const WRITE_OPTIONS = ['ttl'];
/** A hundred years. */
const MAX_SECONDS = 100 * 365 * 86_400;

/** Checks a user's seconds to live, and gives milliseconds. Null is no deadline. */
export function toLifetime({ declared, context }: Table, seconds: unknown): number | null {
  const entity = declared.name;
  if (seconds === null) {
    if (!context.policy.strict) return null;
    throw new ValidationError(`The strict policy keeps a deadline on every record of ${entity}.`, {
      entity,
    });
  }
  if (declared.buckets) {
    throw new SchemaError(
      `${entity} packs records in buckets, which take no deadline; use one or the other.`,
    );
  }
  if (typeof seconds !== 'number' || !(seconds > 0 && seconds <= MAX_SECONDS)) {
    const message = `A ttl on ${entity} must be a number of seconds, over 0 and up to a hundred years.`;
    throw new ValidationError(message, { entity, value: seconds });
  }
  return Math.ceil(seconds * 1000);
}

/** The lifetime that a write's options ask for; undefined if they leave it alone. */
export function lifetimeOption(table: Table, options: unknown): number | null | undefined {
  if (options === undefined) return undefined;
  const { ttl } = checkOptions(table.declared.name, options, WRITE_OPTIONS);
  return ttl === undefined ? undefined : toLifetime(table, ttl);
}

/** The lifetime with which a new or replaced record starts. */
export function startingLifetime(table: Table, options: unknown): number | null {
  const given = lifetimeOption(table, options);
  if (given !== undefined) return given;
  return table.declared.ttl === undefined ? null : toLifetime(table, table.declared.ttl);
}
