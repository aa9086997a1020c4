import { LimitError } from '../../common/errors';
import type { Tracked } from '../../engine/transaction/buffer';
import type { TransactionRun } from '../../engine/transaction/run';
import type { Raw } from '../core/values';

export type Reply = Buffer | number | null;

/** What a transaction has done to one key of a structure. */
export interface KeyState {
  /** It has removed the key, so nothing that Redis holds there counts. */
  readonly cleared: boolean;
  /** The fields or members that it has written; null for one that it has removed. */
  readonly fields: ReadonlyMap<string, Raw | null>;
  /** The values that it has pushed on a list and not popped, the newest last. */
  readonly pushed: readonly Raw[];
  /** How many of a list's stored values it has popped. */
  readonly popped: number;
  /** How many more of those a list's cap has left. */
  readonly kept: number;
  /** The milliseconds to live that it has set; null for no deadline. */
  readonly lifetime: number | null | undefined;
  /** The milliseconds to live that it has set in case the key has no deadline. */
  readonly window: number | undefined;
}

const UNTOUCHED: KeyState = {
  cleared: false,
  fields: new Map(),
  pushed: [],
  popped: 0,
  kept: Infinity,
  lifetime: undefined,
  window: undefined,
};

export const CLEARED: KeyState = { ...UNTOUCHED, cleared: true, kept: 0 };

/** The size of a list in this state, if Redis holds `stored` values there. */
export function listSize({ pushed, popped, kept }: KeyState, stored: number): number {
  return pushed.length + Math.min(Math.max(stored - popped, 0), kept);
}

/** A key that a transaction has used, with what it has read there. */
interface TrackedKey extends Tracked<KeyState> {
  /** By command and arguments. */
  readonly replies: Map<string, Promise<Reply>>;
  hash?: Promise<ReadonlyMap<string, Buffer>>;
}

/** The keys of structures in one run of a transaction, and the order of its calls on them. */
export class TrackedKeys {
  private readonly keys = new Map<string, TrackedKey>();
  private lastCall: Promise<unknown> = Promise.resolve();
  private elements = 0;

  constructor(private readonly run: TransactionRun) {}

  of(key: string): TrackedKey {
    let tracked = this.keys.get(key);
    if (!tracked) this.keys.set(key, (tracked = { initial: UNTOUCHED, replies: new Map() }));
    return tracked;
  }

  /** Runs a call after all earlier ones. */
  inOrder<T>(call: () => T | Promise<T>): Promise<T> {
    const result = this.lastCall.then(call);
    this.lastCall = result.catch(() => undefined);
    return result;
  }

  /** Counts elements that are read or written against the transaction's limit. */
  count(elements: number): void {
    const limit = this.run.context.policy.maxTransactionIndexEntries;
    if (this.elements + elements > limit) {
      throw new LimitError(
        `A transaction has over ${limit} elements of structures; split it or raise policy.maxTransactionIndexEntries.`,
      );
    }
    this.elements += elements;
  }
}
