import { setImmediate, setTimeout } from 'node:timers/promises';

/** Waits before attempt number `attempt` (from 1): a random time that doubles up to `ceiling` ms. */
export function backoff(attempt: number, ceiling = 50): Promise<void> {
  const delay = Math.random() * Math.min(2 ** (attempt - 1), ceiling);
  return delay < 1 ? setImmediate() : setTimeout(delay);
}
