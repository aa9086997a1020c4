import { ValidationError } from './errors';

/** Limits and safety settings of a store. */
export interface Policy {
  /** Enforces the key design rules: a declared deadline, 10 KB a value, 5,000 elements a key. */
  readonly strict: boolean;
  /** Bytes a record. */
  readonly maxRecordBytes: number;
  /** Bytes of an id or an indexed value. */
  readonly maxKeyBytes: number;
  /** Index entries a record. */
  readonly maxIndexEntries: number;
  /** Levels of nesting in a value. */
  readonly maxDepth: number;
  readonly maxTransactionRecords: number;
  readonly maxTransactionIndexEntries: number;
  readonly maxTransactionBytes: number;
  /** How often a transaction or an update function may run before a `ConflictError`. */
  readonly maxAttempts: number;
  /** Milliseconds for which one read or write waits for Redis. */
  readonly timeout: number;
  /** Milliseconds for which `Store.open` waits for Redis. */
  readonly connectTimeout: number;
  /** How many replicas must acknowledge each write. */
  readonly replicas: number;
  /**
   * `'refuse'` refuses a server that is seen to evict any key, and `'accept'` opens it.
   * `'never'` vouches that the server evicts nothing, for users who may not run INFO.
   */
  readonly eviction: 'refuse' | 'accept' | 'never';
  /** Entries at which an index page splits, in place of the entity's `indexes` setting. */
  readonly pageSize: number | undefined;
}

/** Some settings, or `'strict'` as short for `{ strict: true }`. */
export type PolicyOptions = Partial<Policy> | 'strict';

/** No key of an entity holds more elements. */
export const MAX_ELEMENTS = 5000;

/** The largest value under the strict policy. */
export const STRICT_VALUE_BYTES = 10 * 1024;

const DEFAULTS: Policy = {
  strict: false,
  maxRecordBytes: 8 * 1024 * 1024,
  maxKeyBytes: 4096,
  maxIndexEntries: 5000,
  maxDepth: 32,
  maxTransactionRecords: 1000,
  maxTransactionIndexEntries: 20_000,
  maxTransactionBytes: 32 * 1024 * 1024,
  maxAttempts: 200,
  timeout: 10_000,
  connectTimeout: 3000,
  replicas: 0,
  eviction: 'refuse',
  pageSize: undefined,
};

function expectation(name: string, value: unknown): string | undefined {
  const whole = (min: number, max: number) =>
    Number.isInteger(value) && (value as number) >= min && (value as number) <= max
      ? undefined
      : `a whole number from ${min} to ${max}`;
  switch (name) {
    case 'strict':
      return typeof value === 'boolean' ? undefined : 'true or false';
    case 'eviction':
      return value === 'refuse' || value === 'accept' || value === 'never'
        ? undefined
        : "'refuse', 'accept' or 'never'";
    case 'pageSize':
      return whole(4, 3500);
    default:
      return whole(name === 'replicas' ? 0 : 1, 2 ** 30);
  }
}

/** Checks a user's settings and fills in the defaults. */
export function resolvePolicy(options: PolicyOptions = {}): Policy {
  const given: unknown = options === 'strict' ? { strict: true } : options;
  if (typeof given !== 'object' || given === null) {
    throw new ValidationError("policy must be 'strict' or an object of settings.");
  }
  const settings = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name, value] of settings) {
    if (!Object.hasOwn(DEFAULTS, name)) {
      const known = Object.keys(DEFAULTS).join(', ');
      throw new ValidationError(`policy.${name} is not a setting; use one of ${known}.`);
    }
    const expected = expectation(name, value);
    if (expected) throw new ValidationError(`policy.${name} must be ${expected}.`, { value });
  }
  return Object.freeze({ ...DEFAULTS, ...Object.fromEntries(settings) });
}
