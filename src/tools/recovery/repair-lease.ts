import { clearInterval, setInterval } from '../../common/timers';
import { Plan } from '../../engine/commit/plan';
import { markerKey } from '../../engine/keys/claim-keys';
import { nextToken } from '../../engine/keys/token';
import { markerText, type Probe } from '../../records/claims/marker';
import type { Partition } from '../../records/partition';

const HEARTBEAT_MS = 400;
/** How long a repair may go without a heartbeat before another store takes it over. */
export const STALLED_REPAIR_MS = 2000;

/** Another store has taken the repair over, or Redis has lost a marker again. */
export class LeaseLost extends Error {}

async function swapMarker(
  { committer, hashtag, keys }: Partition,
  from: string | null,
  to: string,
) {
  const location = { key: markerKey(keys) };
  const plan = new Plan(hashtag).expectValue(location, from).overwrite(location, to);
  if ((await committer.commit(plan)).failures.length > 0) throw new LeaseLost();
}

/**
 * One store's right to repair an entity's claims. The first partition's marker is the lease, and
 * while the markers say that a repair is running no store takes a claim.
 */
export class RepairLease {
  private readonly token = nextToken();
  private heartbeats = 0;
  private beating: Promise<void> | undefined;
  private lost = false;

  /** `probes` has every partition, in order. */
  constructor(
    private readonly probes: readonly Probe[],
    private readonly onHeartbeat: () => void,
  ) {}

  assertHeld(): void {
    if (this.lost) throw new LeaseLost();
  }

  /** Runs a repair, and then marks the claims as whole on the primaries that were probed. */
  async run(repair: () => Promise<void>): Promise<void> {
    const { token } = this;
    const [first, ...others] = this.probes;
    const started = markerText.running(token, 0);
    await swapMarker(first.partition, first.text, started);
    this.onHeartbeat();
    const timer = setInterval(() => void (this.beating ??= this.beat()), HEARTBEAT_MS);
    let outcome = markerText.stopped(token);
    try {
      await Promise.all(others.map(({ partition, text }) => swapMarker(partition, text, started)));
      await repair();
      const finish = (found: Probe) =>
        swapMarker(found.partition, started, markerText.whole(token, found));
      await Promise.all(others.map(finish));
      outcome = markerText.whole(token, first);
    } finally {
      clearInterval(timer);
      await this.beating;
      // If this fails, the repair is taken over as that of a store that died.
      await this.replaceLease(outcome).catch(() => undefined);
    }
  }

  private async beat(): Promise<void> {
    try {
      await this.replaceLease(markerText.running(this.token, this.heartbeats + 1));
      this.heartbeats++;
      this.onHeartbeat();
      this.beating = undefined;
    } catch {
      this.lost = true;
    }
  }

  private replaceLease(text: string): Promise<void> {
    const held = markerText.running(this.token, this.heartbeats);
    return swapMarker(this.probes[0].partition, held, text);
  }
}
