/** How many more records writers may add than a running sweep has made up for, before they wait. */
const MAX_LEAD = 1024;
const MIN_LEAD = 64;
/** A small server allows less: each new record evicts several, whose leftovers then take its room. */
const BYTES_PER_LEAD = 64 * 1024;
/** Writers run freely between sweeps, so a removed record must make up for less than a new one. */
const PER_SWEPT = 1 / 2;
/** A record that was only tested counts too, so that a search for evicted ones keeps well ahead. */
const PER_SKIPPED = 1 / 16;

/** How many new records a step of a sweep makes up for. */
export function creditFor(swept: number, skipped: number): number {
  return swept * PER_SWEPT + skipped * PER_SKIPPED;
}

/** Slows the writers of expiring records while a sweep lags, so that the backlog shrinks. */
export class Backpressure {
  /** The new records that the running sweep has not made up for. */
  lead = 0;
  maxLead = MAX_LEAD;
  private readonly waiting: (() => void)[] = [];

  /** Counts a record that is given a deadline. Its writer must await the result. */
  admit(): Promise<void> | undefined {
    if (++this.lead <= this.maxLead) return undefined;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Counts a step of a sweep. */
  progress(credit: number): void {
    this.setLead(this.lead - credit);
  }

  /** Fits the lead to the memory cap of a server, in bytes. */
  fit(cap: number): void {
    this.maxLead = Math.min(Math.max(cap / BYTES_PER_LEAD, MIN_LEAD), MAX_LEAD);
  }

  reset(): void {
    this.setLead(0);
  }

  private setLead(lead: number): void {
    this.lead = Math.max(lead, 0);
    if (lead <= this.maxLead) for (const resume of this.waiting.splice(0)) resume();
  }
}
