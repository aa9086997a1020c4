/** How many more records writers may add than a running sweep has made up for, before they wait. */
const MAX_LEAD = 1024;
/** Writers run freely between sweeps, so a removed record must make up for less than a new one. */
const PER_SWEPT = 1 / 2;
/** A record that another process removed counts a little too, so that writers never stand still. */
const PER_SKIPPED = 1 / 64;

/** Slows the writers of expiring records while a sweep lags, so that the backlog shrinks. */
export class Backpressure {
  private lead = 0;
  private readonly waiting: (() => void)[] = [];

  /** Counts a record that is given a deadline. Its writer must await the result. */
  admit(): Promise<void> | undefined {
    if (++this.lead <= MAX_LEAD) return undefined;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Counts a step of a sweep. */
  progress(swept: number, skipped: number): void {
    this.setLead(this.lead - swept * PER_SWEPT - skipped * PER_SKIPPED);
  }

  reset(): void {
    this.setLead(0);
  }

  private setLead(lead: number): void {
    this.lead = Math.max(lead, 0);
    if (lead <= MAX_LEAD) for (const resume of this.waiting.splice(0)) resume();
  }
}
