import { CorruptRecordError, LimitError, ValidationError } from '../../common/errors';
import type { Ttl } from '../../common/ttl';
import type { Predicate } from '../../engine/commit/call';
import { NO_ARGS } from '../../engine/read/reader';
import { isNil } from '../../redis/replies';
import type { StructureTransaction } from '../transaction/structure-transaction';
import type { StructureWrite } from './write';

/** The commands for a number that is kept in one Redis type. */
export interface NumberCommands {
  /** Reads the number, given the key and the field, if any. */
  readonly getCommand: string;
  readonly incrementCommand: string;
  /** The arguments of `incrementCommand` after the key. */
  args(field: string, by: string): string[];
}

export const IN_STRING: NumberCommands = {
  getCommand: 'get',
  incrementCommand: 'INCRBY',
  args: (_, by) => [by],
};
export const IN_HASH: NumberCommands = {
  getCommand: 'hget',
  incrementCommand: 'HINCRBY',
  args: (at, by) => [at, by],
};
export const IN_SORTED_SET: NumberCommands = {
  getCommand: 'zscore',
  incrementCommand: 'ZINCRBY',
  args: (member, by) => [by, member],
};

const MAX = Number.MAX_SAFE_INTEGER;
const INTEGER = /^(?:0|-?[1-9]\d*)$/;

/** Parses a stored integer. Nil is 0. */
export function parseInteger(label: string, key: string, reply: unknown): number {
  if (isNil(reply)) return 0;
  if (INTEGER.test(reply as string) && Number.isSafeInteger(Number(reply))) return Number(reply);
  const message = `The stored number of ${label} is not a safe integer (see \`key\`); restore or delete it.`;
  throw new CorruptRecordError(message, { key });
}

/**
 * Passes if adding `by` will succeed and give a safe number. It tests by adding 0, since no read
 * command fails on exactly the values that an increment fails on. Adding 0 creates a missing
 * number, so use this only as a command's `when`, never as a guard.
 */
export function safeAddition(
  commands: NumberCommands,
  key: string,
  field: string,
  by: number,
): Predicate {
  const read = { name: commands.incrementCommand, key, args: commands.args(field, '0') };
  return { read, min: -MAX - Math.min(by, 0), max: MAX - Math.max(by, 0) };
}

/** Adds to a stored number without ever failing inside the commit script. */
export class Increment {
  constructor(
    readonly write: StructureWrite,
    readonly commands: NumberCommands,
    private readonly by: number,
    readonly field = '',
    ttlMs?: Ttl,
  ) {
    const when = safeAddition(commands, write.key, field, by);
    write
      .setTtl(ttlMs, when)
      .runForReply(commands.incrementCommand, commands.args(field, String(by)), when);
  }

  /** Commits the write, or buffers it in a transaction, and gives the new number. */
  async commit(tx?: StructureTransaction): Promise<number> {
    if (tx) return tx.increment(this);
    const { write, commands } = this;
    const [sum] = await write.commit();
    if (!isNil(sum)) return Number(sum);
    const args = commands === IN_STRING ? NO_ARGS : [this.field];
    // The addition was skipped: read the number to tell a wrong value from an overflow.
    this.applyTo(await write.definition.reads.call(commands.getCommand, write.key, args));
    throw this.overflow();
  }

  /** The result of adding to a stored number. It throws if the write would not apply. */
  applyTo(stored: unknown): number {
    const { definition, key } = this.write;
    const entity = definition.label;
    if (this.commands === IN_HASH && !isNil(stored) && !INTEGER.test(stored as string)) {
      const message = `Only a whole number in ${entity} can be incremented; use set for other values.`;
      throw new ValidationError(message, { entity, value: stored });
    }
    const sum =
      (this.commands === IN_STRING ? parseInteger(entity, key, stored) : Number(stored)) + this.by;
    if (Math.abs(sum) <= MAX) return sum;
    throw this.overflow();
  }

  private overflow(): LimitError {
    return new LimitError(
      `A number of ${this.write.definition.label} would leave the safe integers; start it again under another name or id.`,
    );
  }
}
