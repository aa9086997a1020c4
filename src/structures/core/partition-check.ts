import { SchemaError } from '../../common/errors';
import { monotonicNow } from '../../common/timers';

/** How often a structure in use is checked again, since a migration may have changed its group. */
const RECHECK_MS = 5000;

/** Holds a structure's calls back until its number of partitions has been compared with what is stored. */
export class PartitionCheck {
  /** The reading of `monotonicNow()` at which it was last checked. Undefined until one has passed. */
  private checkedAt: number | undefined;
  private running: Promise<void> | undefined;
  private waiting = 0;

  /** `verify` throws a `SchemaError` if the number is wrong. */
  constructor(private readonly verify: () => Promise<void>) {}

  /** Runs a call, at once if the check has passed. Calls start in the order in which they came. */
  after<R>(call: () => R): R | Promise<Awaited<R>> {
    if (this.checkedAt === undefined || this.waiting > 0) return this.wait(call);
    if (monotonicNow() - this.checkedAt > RECHECK_MS) this.recheck();
    return call();
  }

  private async wait<R>(call: () => R): Promise<Awaited<R>> {
    this.waiting++;
    try {
      await (this.running ??= this.verify());
      this.checkedAt = monotonicNow();
    } finally {
      if (--this.waiting === 0) this.running = undefined;
    }
    return await call();
  }

  /** Calls go on meanwhile, so that they do not depend on the shards that the check reads. */
  private recheck(): void {
    this.checkedAt = monotonicNow();
    this.verify().catch((error: unknown) => {
      if (error instanceof SchemaError) this.checkedAt = undefined;
    });
  }
}
