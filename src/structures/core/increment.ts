import { CorruptRecordError, LimitError, ValidationError } from '../../common/errors';
import type { Predicate } from '../../engine/commit/call';
import { NO_ARGS } from '../../engine/read/reader';
import type { Ledger } from '../transaction/ledger';
import { isNil } from './reads';
import type { Write } from './write';

/** Where a number is kept, and the commands for it. */
export interface Tally {
  /** Reads it, given the key and the field, if any. */
  readonly getter: string;
  readonly adder: string;
  /** The adder's arguments. */
  args(field: string, by: string): string[];
}

export const IN_STRING: Tally = { getter: 'get', adder: 'INCRBY', args: (_, by) => [by] };
export const IN_HASH: Tally = { getter: 'hget', adder: 'HINCRBY', args: (at, by) => [at, by] };
export const IN_SORTED_SET: Tally = {
  getter: 'zscore',
  adder: 'ZINCRBY',
  args: (member, by) => [by, member],
};

const MAX = Number.MAX_SAFE_INTEGER;
const WHOLE = /^(?:0|-?[1-9]\d*)$/;

/** A stored whole number. Nil is 0. */
export function wholeOf(label: string, key: string, reply: unknown): number {
  if (isNil(reply)) return 0;
  if (WHOLE.test(reply as string) && Number.isSafeInteger(Number(reply))) return Number(reply);
  const message = `The stored number of ${label} is not a safe integer (see \`key\`); restore or delete it.`;
  throw new CorruptRecordError(message, { key });
}

/**
 * Passes if adding `by` will work and give a safe number. It adds 0, which fails on just what the
 * addition would fail on, as no read can. That creates a missing number, so it is only ever a
 * command's condition, never a guard.
 */
export function safeAddition(tally: Tally, key: string, field: string, by: number): Predicate {
  const read = { name: tally.adder, key, args: tally.args(field, '0') };
  return { read, min: -MAX - Math.min(by, 0), max: MAX - Math.max(by, 0) };
}

/** Adds to a stored number without ever failing inside the commit script. */
export class Increment {
  constructor(
    readonly write: Write,
    readonly tally: Tally,
    private readonly by: number,
    readonly field = '',
    lifetime?: number | null,
  ) {
    const when = safeAddition(tally, write.key, field, by);
    write.live(lifetime, when).ask(tally.adder, tally.args(field, String(by)), when);
  }

  /** Commits the write, or has a transaction hold it back, and gives the new number. */
  async commit(ledger?: Ledger): Promise<number> {
    if (ledger) return ledger.increment(this);
    const { write, tally } = this;
    const [sum] = await write.commit();
    if (!isNil(sum)) return Number(sum);
    const args = tally === IN_STRING ? NO_ARGS : [this.field];
    this.after(await write.definition.reads.call(tally.getter, write.key, args));
    throw this.overflow();
  }

  /** What a stored number becomes. It throws where the write would not apply. */
  after(stored: unknown): number {
    const { definition, key } = this.write;
    const entity = definition.label;
    if (this.tally === IN_HASH && !isNil(stored) && !WHOLE.test(stored as string)) {
      const message = `Only a whole number in ${entity} can be incremented; use set for other values.`;
      throw new ValidationError(message, { entity, value: stored });
    }
    const sum =
      (this.tally === IN_STRING ? wholeOf(entity, key, stored) : Number(stored)) + this.by;
    if (Math.abs(sum) <= MAX) return sum;
    throw this.overflow();
  }

  private overflow(): LimitError {
    return new LimitError(
      `A number of ${this.write.definition.label} would leave the safe integers; start it again under another name or id.`,
    );
  }
}
