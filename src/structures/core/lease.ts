import { clearTimeout, monotonicNow, setTimeout } from '../../common/timers';
import { MAX_DELAY } from './wait';

/** Something that is held until a deadline, which its holder can move. */
export interface Lease {
  /** Milliseconds for which each renewal holds it. */
  readonly lifetime: number;
  /** The reading of `monotonicNow()` up to which it is known to hold. */
  readonly until: number;
  /** False if it is no longer held. */
  extend(): Promise<boolean>;
}

/**
 * Renews a lease until the returned function is called. `lost` is called once if a renewal is
 * refused, or if none is confirmed before the lease runs out.
 */
export function keepAlive(lease: Lease, lost: () => void): () => void {
  let stopped = false;
  let renewing = false;
  let timer: NodeJS.Timeout;

  const stop = () => {
    stopped = true;
    clearTimeout(timer);
  };
  const lose = () => {
    if (stopped) return;
    stop();
    lost();
  };
  const schedule = () => {
    const delay = Math.min(lease.lifetime / 3, lease.until - monotonicNow(), MAX_DELAY);
    timer = setTimeout(tick, Math.max(delay, 1)).unref();
  };
  const tick = () => {
    if (monotonicNow() >= lease.until) return lose();
    schedule();
    if (renewing) return;
    renewing = true;
    lease.extend().then(
      (held) => (held ? (renewing = false) : lose()),
      () => (renewing = false), // the next tick tries again, while there is time
    );
  };
  schedule();
  return stop;
}
