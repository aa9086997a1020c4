/** Redis commands as data. */

/** An argument of a command. A key after the first is wrapped, so that it travels in KEYS. */
export type Operand = string | Buffer | { readonly key: string } | ServerTime;

/** The server's time when the command runs, plus these whole milliseconds; or in microseconds. */
export interface ServerTime {
  readonly fromNow: number | 'microseconds';
}

/** A Redis command on a key. Keep it to `MAX_ARGUMENTS`. */
export interface Call {
  readonly name: string;
  readonly key: string;
  readonly args?: readonly Operand[];
}

/** The most arguments in one command. It is even, so that pairs stay together. */
export const MAX_ARGUMENTS = 1000;

/** A read, and what it must reply. An error reply, such as WRONGTYPE, never passes. */
export type Predicate =
  /** The reply is this text (found at byte `offset`, if given), or nil for `null`. */
  | {
      readonly read: Call;
      readonly equals: string | null;
      readonly offset?: number;
      /** `equals` is the SHA-1 of the reply, in hex, which may then be binary or large. */
      readonly hashed?: true;
    }
  /** The reply starts with these bytes. */
  | { readonly read: Call; readonly startsWith: Buffer }
  /** The reply is nil, or text that does not sort after this. For texts that differ only in digits. */
  | { readonly read: Call; readonly notAfter: string }
  /** The reply is a number, or the text of one, in this range. Nil counts as 0. */
  | {
      readonly read: Call;
      readonly min: number;
      readonly max: number;
      /** The reply is a list. The range is for its bytes as JSON, which a guard's plan gets as a reply. */
      readonly returned?: true;
    };

/** A call that a plan runs. */
export interface Command extends Call {
  /** It runs only if this passes at that moment. */
  readonly when?: Predicate;
  /** Its reply is wanted; a command that did not run replies null. */
  readonly reply?: true;
}

/** Passes while a key exists (1), or does not (0). */
export function keyExists(key: string, count: 0 | 1): Predicate {
  return { read: { name: 'EXISTS', key }, min: count, max: count };
}
