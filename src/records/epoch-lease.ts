import { monotonicNow } from '../common/timers';
import type { Partition } from './partition';

/**
 * A plain HMGET cannot check the epoch, so a layout trusts one only for this long after a read that
 * did. A conversion waits as long before it shows its new records.
 */
export const EPOCH_LEASE_MS = 200;

/** Makes the reads that skip the epoch check safe, by checking it beside them now and then. */
export class EpochLease {
  /** When the last read that saw the epoch was sent. */
  private leasedAt = -Infinity;
  private renewal: Promise<unknown> | undefined;

  /** Holds back the outcome of a read until the epoch is known to have been this one. */
  async cover<T>(partition: Partition, read: Promise<T>): Promise<T> {
    // A renewal goes out beside the read, so that it costs no round trip.
    if (monotonicNow() - this.leasedAt > EPOCH_LEASE_MS / 2) {
      this.renewal ??= this.renew(partition)
        .catch(() => undefined)
        .finally(() => (this.renewal = undefined));
    }
    try {
      return await read;
    } finally {
      if (this.ended) {
        await this.renewal;
        if (this.ended) await this.renew(partition);
      }
    }
  }

  private get ended(): boolean {
    return monotonicNow() - this.leasedAt >= EPOCH_LEASE_MS;
  }

  private async renew(partition: Partition): Promise<void> {
    const sent = monotonicNow();
    await partition.confirmEpoch();
    this.leasedAt = Math.max(this.leasedAt, sent);
  }
}
