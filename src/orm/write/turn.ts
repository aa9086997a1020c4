import { clearTimeout, setTimeout } from '../../common/timers';

/** How long a user's function keeps its record's turn. It may be waiting for a write behind it. */
export const TURN_MS = 250;

/** Waits for a promise, and calls `overrun` if that takes more than `limit` milliseconds. */
export async function timed<T>(
  pending: Promise<T>,
  limit: number,
  overrun: () => void,
): Promise<T> {
  const timer = setTimeout(overrun, limit);
  try {
    return await pending;
  } finally {
    clearTimeout(timer);
  }
}
