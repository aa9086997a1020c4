import type { RawValue } from '../core/values';

interface LoggedWrite {
  readonly field: string;
  readonly raw: RawValue | null;
  /** The index of the write to the same field before this one, or -1. */
  readonly previous: number;
}

/**
 * The fields of one key that a transaction has written: an immutable map, so that a nested
 * transaction can be rolled back. Versions share an append-only log, so a write copies nothing.
 */
export class FieldWrites {
  static readonly NONE = new FieldWrites([], new Map(), 0);

  private constructor(
    private readonly log: LoggedWrite[],
    /** The index of the last write to each field in the whole log. */
    private readonly latest: Map<string, number>,
    /** How much of the log this version sees. */
    private readonly length: number,
  ) {}

  get empty(): boolean {
    return this.length === 0;
  }

  /** A field's value; null if it was removed, and undefined if it was not written. */
  get(field: string): RawValue | null | undefined {
    let at = this.latest.get(field) ?? -1;
    while (at >= this.length) at = this.log[at].previous;
    return at < 0 ? undefined : this.log[at].raw;
  }

  entries(): [field: string, raw: RawValue | null][] {
    const visible = this.log.slice(0, this.length);
    return [...new Map(visible.map(({ field, raw }) => [field, raw]))];
  }

  /** A version in which some fields have one value, or with null are removed. */
  with(fields: readonly string[], raw: RawValue | null): FieldWrites {
    let { log, latest } = this;
    // Only the newest version may append, and never the shared `NONE`.
    if (this.empty || this.length < log.length) {
      log = log.slice(0, this.length);
      latest = new Map(log.map(({ field }, at) => [field, at]));
    }
    for (const field of fields) {
      log.push({ field, raw, previous: latest.get(field) ?? -1 });
      latest.set(field, log.length - 1);
    }
    return new FieldWrites(log, latest, log.length);
  }
}
