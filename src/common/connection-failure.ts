import { ConnectionError, UnknownOutcomeError } from './errors';
import { replyCode } from '../redis/driver';
import { monotonicNow } from './timers';

/** Whether an operation failed for want of Redis, and not by a verdict on it. */
export function isUndelivered(error: unknown): error is ConnectionError | UnknownOutcomeError {
  return error instanceof ConnectionError || error instanceof UnknownOutcomeError;
}

/**
 * The error for a write that has waited in line since `since`, if the one ahead of it found Redis
 * out of reach and its own time is up. Otherwise each in the line would wait out a whole timeout.
 */
export function overdue(ahead: unknown, since: number, timeout: number): Error | undefined {
  if (!isUndelivered(ahead) || replyCode(ahead.cause) === 'OOM') return undefined;
  if (monotonicNow() - since < timeout) return undefined;
  return new ConnectionError(
    'Redis did not take a write, and nothing was written: it failed on an earlier one, and policy.timeout has passed.',
    { cause: ahead },
  );
}
