import { monotonicNow } from '../common/timers';
import { confirmEpoch } from './restricted-partition';
import type { Shard } from './partition';

/**
 * A read of hashes may not look at the epoch, so a layout trusts such reads only for this long
 * after it last saw its own. A conversion waits as long before it shows its new records.
 */
export const EPOCH_LEASE_MS = 200;

export class EpochLease {
  /** When the last read that saw the epoch was sent. */
  private leasedAt = -Infinity;
  private renewal: Promise<unknown> | undefined;

  /** Holds back the outcome of a read until the epoch is known to have been this one. */
  async cover<T>(shard: Shard, read: Promise<T>): Promise<T> {
    // A renewal goes out beside the read, so that it costs no round trip.
    if (monotonicNow() - this.leasedAt > EPOCH_LEASE_MS / 2) {
      this.renewal ??= this.renew(shard)
        .catch(() => undefined)
        .finally(() => (this.renewal = undefined));
    }
    try {
      return await read;
    } finally {
      if (this.ended) {
        await this.renewal;
        if (this.ended) await this.renew(shard);
      }
    }
  }

  private get ended(): boolean {
    return monotonicNow() - this.leasedAt >= EPOCH_LEASE_MS;
  }

  private async renew(shard: Shard): Promise<void> {
    const sent = monotonicNow();
    await confirmEpoch(shard);
    this.leasedAt = Math.max(this.leasedAt, sent);
  }
}
