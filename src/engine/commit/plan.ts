import type { Cell } from '../keys/entity-keys';
import type { Id } from '../../schema/types';

/** An argument of a command. A key after the first is wrapped, so that it travels in KEYS. */
export type Operand = string | Buffer | { readonly key: string };

/** A Redis command on a key. Keep it to 1,000 arguments. */
export interface Call {
  readonly name: string;
  readonly key: string;
  readonly args?: readonly Operand[];
}

/** A read and what it must reply. An error reply, such as WRONGTYPE, never passes. */
export type Test =
  /** The reply is this text (found at byte `offset`, if given), or nil for `null`. */
  | {
      readonly read: Call;
      readonly equals: string | null;
      readonly offset?: number;
      /** `equals` is the SHA-1 of the reply, in hex, which may then be binary or large. */
      readonly hashed?: true;
    }
  /** The reply is a number, or the text of one, in this range. Nil counts as 0. */
  | { readonly read: Call; readonly min: number; readonly max: number };

export interface Command extends Call {
  /** It runs only if this passes when its turn comes. */
  readonly when?: Test;
  /** Its reply is wanted; a command that did not run replies null. */
  readonly reply?: true;
}

/** A collection whose size is checked once for a whole batch. */
export interface Container {
  readonly key: string;
  /** The command that gives its size, and fails on a key of another type. */
  readonly sizer: string;
  /** The least size that it has while it is valid. */
  readonly min: number;
  /** Told its size after each batch that changed it. */
  resized?(size: number): void;
}

/** What a guard found in place of what it wanted. */
export interface Finding {
  /** The key holds another type. */
  readonly wrongType: boolean;
  /** The reply, where it was a number. */
  readonly size: number;
}

/** Throws the error that a refusal means, or removes its cause so that a new plan can pass. */
export type Remedy = (finding: Finding) => void | Promise<void>;

export type Guard = { readonly remedy?: Remedy } & (
  | { readonly kind: 'absent'; readonly key: string }
  | { readonly kind: 'test'; readonly test: Test }
  /** The server's clock is not behind `time`. */
  | { readonly kind: 'clock'; readonly time: number }
  /** The container is valid and has room for `growth` more elements. */
  | {
      readonly kind: 'room';
      readonly container: Container;
      readonly growth: number;
      /** A member to add to (growth 1) or remove from (growth -1) a sorted set, at score 0. */
      readonly member?: string;
    }
);

/** Plans of different queues never share a batch. Those of `'ordered'` run in the order given. */
export type Queue = 'records' | 'pages' | 'ordered';

/** The most arguments in one command. It is even, so that pairs stay together. */
export const MAX_ARGUMENTS = 1000;

/** Reads a cell. */
export function readCell({ key, field }: Cell): Call {
  return field === undefined ? { name: 'GET', key } : { name: 'HGET', key, args: [field] };
}

/** Empties a cell. */
export function clearCell({ key, field }: Cell): Call {
  return field === undefined ? { name: 'UNLINK', key } : { name: 'HDEL', key, args: [field] };
}

/** Fills a cell. */
export function fillCell({ key, field }: Cell, value: string | Buffer): Call {
  if (field === undefined) return { name: 'SET', key, args: [value] };
  return { name: 'HSET', key, args: [field, value] };
}

/** A name that no other cell has. */
export function cellName({ key, field }: Cell): string {
  return field === undefined ? key : `${key} ${field}`;
}

/**
 * One atomic write, as data: guards, then commands. Every guard of a batch is checked before any
 * of its commands runs. Redis does not undo a script, so whatever could fail must be a guard.
 */
export class Plan {
  readonly guards: Guard[] = [];
  readonly commands: Command[] = [];
  /** Plans with a lock in common never share a batch. Lock what is both guarded and changed. */
  readonly locks: string[] = [];
  /** The ids to report if the outcome is unknown. */
  readonly ids: Id[] = [];
  /** Roughly how many bytes it sends. */
  bytes = 0;
  /** Work beyond its guards and commands, counted in elements. */
  effort = 0;
  /** It shares a batch with no other plan. */
  alone = false;
  /** It gives memory back and starts with a removal, so a full Redis may run it. */
  frees = false;

  constructor(
    /** What the keys of its hashtag start with. */
    readonly slot: string,
    readonly queue: Queue = 'records',
  ) {}

  /** Guards on a test. */
  expect(test: Test, remedy?: Remedy): this {
    this.guards.push({ kind: 'test', test, remedy });
    return this;
  }

  /** Guards on a key's absence. */
  expectAbsent(key: string, remedy?: Remedy): this {
    this.guards.push({ kind: 'absent', key, remedy });
    return this;
  }

  /** Guards on a cell's text, or with `null` on its being empty, and locks it. */
  expectCell(cell: Cell, equals: string | null, remedy?: Remedy): this {
    this.locks.push(cellName(cell));
    if (equals === null && cell.field === undefined) return this.expectAbsent(cell.key, remedy);
    return this.expect({ read: readCell(cell), equals }, remedy);
  }

  run(command: Command): this {
    this.commands.push(command);
    return this;
  }

  /** Runs a command with any number of arguments, in as many calls as it takes. */
  runEach(name: string, key: string, args: readonly Operand[]): this {
    if (args.length <= MAX_ARGUMENTS) return args.length > 0 ? this.run({ name, key, args }) : this;
    for (let start = 0; start < args.length; start += MAX_ARGUMENTS) {
      this.run({ name, key, args: args.slice(start, start + MAX_ARGUMENTS) });
    }
    return this;
  }
}

export interface Refusal extends Finding {
  readonly guard: Guard;
}

/** What became of a plan. */
export interface Outcome {
  /** Its guards that failed, in the plan's order. If there are any, nothing was written. */
  readonly refusals: readonly Refusal[];
  /** One for each command that wanted its reply. Strings are Buffers. */
  readonly replies: readonly unknown[];
}
