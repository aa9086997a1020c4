import { clearTimeout, monotonicNow, setTimeout } from '../../common/timers';
import { MAX_DELAY } from './wait';

/** A hold that expires unless its owner renews it: a lock, or the right to load a cached value. */
export interface Lease {
  /** The ttl that each renewal sets. */
  readonly ttlMs: number;
  /** The reading of `monotonicNow()` up to which the lease is known to be held. */
  readonly validUntil: number;
  /** Renews the lease. False if it has been lost. */
  extend(): Promise<boolean>;
}

/**
 * Renews a lease until the returned function is called. `onLost` is called once if a renewal is
 * refused, or if none is confirmed before the lease runs out.
 */
export function keepAlive(lease: Lease, onLost: () => void): () => void {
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
    onLost();
  };
  const schedule = () => {
    const delay = Math.min(lease.ttlMs / 3, lease.validUntil - monotonicNow(), MAX_DELAY);
    timer = setTimeout(tick, Math.max(delay, 1)).unref();
  };
  const tick = () => {
    if (monotonicNow() >= lease.validUntil) return lose();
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
