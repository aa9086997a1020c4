/** The times to live that calls on an entity ask for. */
import type { Rule } from '../../common/options';
import { parseTtl, ttlOption, type Ttl } from '../../common/ttl';
import type { Table } from '../table';

const HUNDRED_YEARS = 100 * 365 * 86_400;

const SECONDS: Rule = [
  (seconds) => typeof seconds === 'number' && seconds > 0 && seconds <= HUNDRED_YEARS,
  'a number of seconds, over 0 and up to a hundred years',
];

/** Checks a user's seconds to live, or null. */
export function recordTtl({ layout }: Table, seconds: unknown): Ttl {
  if (seconds !== null) layout.format.assertSupportsTtl();
  return parseTtl(layout.schema.name, seconds, SECONDS, layout.policy);
}

/** The ttl that a write's options ask for; undefined if they leave it alone. */
export function requestedTtl(table: Table, options: unknown): Ttl | undefined {
  const seconds = ttlOption(table.declared.name, options);
  return seconds === undefined ? undefined : recordTtl(table, seconds);
}

/** The ttl with which a new or replaced record starts. */
export function startingTtl(table: Table, options: unknown): Ttl {
  const requested = requestedTtl(table, options);
  if (requested !== undefined) return requested;
  return table.declared.ttl === undefined ? null : recordTtl(table, table.declared.ttl);
}
