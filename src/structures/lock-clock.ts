import { monotonicNow } from '../common/timers';

/** An estimate of the server's time is taken to be right within this. */
export const CLOCK_TOLERANCE_MS = 250;

/** Notices steps of the server's clock, by comparing it with the monotonic clock. */
export class StepDetector {
  /** The reading of `monotonicNow()` at the last step, or else when watching began. */
  steadySince = monotonicNow();
  /** The bounds of the server's time less `monotonicNow()`, by all replies since then. */
  private minOffset: number;
  private maxOffset: number;

  constructor(serverTime: number) {
    this.minOffset = this.maxOffset = serverTime - this.steadySince;
  }

  /** Takes the time of a reply that has just come, and says whether it shows a step either way. */
  observe(serverTime: number, requestedAt: number): boolean {
    const now = monotonicNow();
    const [min, max] = [serverTime - now, serverTime - requestedAt];
    const stepped = Math.max(min - this.maxOffset, this.minOffset - max) > CLOCK_TOLERANCE_MS;
    if (stepped) this.steadySince = now;
    this.minOffset = stepped ? min : Math.max(min, this.minOffset);
    this.maxOffset = stepped ? max : Math.min(max, this.maxOffset);
    return stepped;
  }
}
