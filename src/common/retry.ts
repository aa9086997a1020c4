import { nextLoopTurn, sleep } from './timers';

/** Waits before attempt number `attempt` (from 1): a random time that doubles up to `ceiling` ms. */
export function backoff(attempt: number, ceiling = 50): Promise<void> {
  const delay = Math.random() * Math.min(2 ** (attempt - 1), ceiling);
  return delay < 1 ? nextLoopTurn() : sleep(delay);
}
