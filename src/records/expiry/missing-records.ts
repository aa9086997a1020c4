import { underLayout, type LayoutSource } from '../layout';
import { SWEEP_STEP, sweepRecord } from './sweep-record';

/** The most ids that wait to be swept, and so the most that one query reports. */
export const MAX_MISSING = 10_000;

/** Sweeps the records that queries found in an index, and could not load. */
export class MissingRecords {
  private readonly ids = new Set<string>();
  /** It never rejects: a user who may only read must still get the query's result. */
  running: Promise<void> | undefined;

  constructor(
    private readonly source: Required<LayoutSource>,
    private readonly halted: () => boolean,
  ) {}

  add(ids: readonly string[]): void {
    for (const id of ids) if (this.ids.size < MAX_MISSING) this.ids.add(id);
    this.running ??= this.sweep()
      .catch(() => undefined)
      .finally(() => {
        this.ids.clear();
        this.running = undefined;
      });
  }

  /** Sweeps at most `MAX_MISSING` records, so a query that waits for it does not wait on and on. */
  private async sweep(): Promise<void> {
    const waiting = this.ids.values();
    const expiring = await underLayout(this.source, ({ partitions }) =>
      Promise.all(partitions.all.map((partition) => partition.readExpiring())),
    );
    // With no deadlines, the records were deleted while the query ran.
    for (let more = expiring.includes(true); more && !this.halted();) {
      const step = Array.from({ length: SWEEP_STEP }, () => waiting.next().value);
      const ids = step.filter((id) => id !== undefined);
      more = ids.length === SWEEP_STEP;
      await underLayout(this.source, (layout) =>
        Promise.all(ids.map((id) => sweepRecord(layout, id))),
      );
    }
  }
}
