/** The one retry policy. */
import type { Policy } from './policy';
import { nextLoopTurn, sleep } from './timers';

/** Most races are over at once, so this many attempts follow each other with no pause. */
const EAGER_ATTEMPTS = 3;
const MIN_INTERNAL_ATTEMPTS = 200;

/** Pauses for a random time, whose bound doubles with each `step` from 1 ms up to `ceiling`. */
export function backoff(step: number, ceiling = 50): Promise<void> {
  const delay = Math.random() * Math.min(2 ** (step - 1), ceiling);
  return delay < 1 ? nextLoopTurn() : sleep(delay);
}

/** Call it when attempt number `attempt` has lost a race. It pauses before the next, or gives up. */
export async function awaitRetry(
  attempt: number,
  limit: number,
  giveUp: () => Error,
): Promise<void> {
  if (attempt >= limit) throw giveUp();
  if (attempt >= EAGER_ATTEMPTS) await backoff(attempt - EAGER_ATTEMPTS + 1);
}

/** The limit for a loop that runs none of the user's code, which a low `maxAttempts` must not cut short. */
export function internalAttempts({ maxAttempts }: Policy): number {
  return Math.max(maxAttempts, MIN_INTERNAL_ATTEMPTS);
}
