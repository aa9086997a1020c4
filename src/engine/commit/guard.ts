import type { Predicate } from './call';

/** A Redis collection whose size is checked once for a whole batch. */
export interface Container {
  readonly key: string;
  /** The command that gives its size, and fails on a key of another type. */
  readonly sizeCommand: string;
  /** A smaller size fails the guard: 1 means that the key must exist. */
  readonly min: number;
  /** Called with its size after each batch that changed it. */
  resized?(size: number): void;
}

/** A guard that did not pass. */
export interface GuardFailure {
  readonly guard: Guard;
  /** Its key holds another Redis type. */
  readonly wrongType: boolean;
  /** The reply to its read, where that was a number. */
  readonly size: number;
}

/** Throws the error that a guard's failure means, or removes its cause so that a new plan can pass. */
export type FailureHandler = (failure: GuardFailure) => void | Promise<void>;

/** A condition of a plan. Unless all of a plan's guards pass, none of its commands runs. */
export type Guard = { readonly onFailure?: FailureHandler } & (
  | { readonly kind: 'absent' | 'present'; readonly key: string }
  | { readonly kind: 'predicate'; readonly predicate: Predicate }
  /** The server's clock is not behind `time`. */
  | { readonly kind: 'clock'; readonly time: number }
  /** The container is valid and can take `growth` more elements. */
  | {
      readonly kind: 'capacity';
      readonly container: Container;
      readonly growth: number;
      /** A member to add to (growth 1) or remove from (growth -1) a sorted set, at score 0. */
      readonly member?: string;
    }
);

export function predicateGuard(predicate: Predicate, onFailure?: FailureHandler): Guard {
  return { kind: 'predicate', predicate, onFailure };
}
