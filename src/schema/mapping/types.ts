import type { Row } from '../codec/types';
import type { HiddenFields } from './hidden-fields';
import type { RelationProperties } from './relation-properties';
import type { TransientSnapshot } from './transients';

/** A user's object, seen as its properties. */
export type Properties = Record<string, unknown>;

/** Applies a checked patch to a row. */
export interface RowPatch {
  (row: Row): Row;
  /** The top-level fields that it sets or unsets, if it does the same whatever the row holds. */
  readonly overwrites?: readonly number[] | undefined;
}

/**
 * Converts between one entity's objects and rows, and validates all input. Fields
 * with a role, other than an id that is not generated, may be missing from
 * input: the writer fills them. If the input is a loaded entity, `loaded` is the row that it was
 * loaded from, which shows what the caller has changed.
 */
export interface Mapper<T> {
  /** Set if the class has relations. */
  readonly relationProperties: RelationProperties | undefined;
  /** Set if the class hides a field, at any depth. */
  readonly hidden: HiddenFields | undefined;
  /** Whether a top-level field has a setter. */
  readonly hasSetters: boolean;
  /** Whether a change to a transient property is an edit, since `@BeforeUpdate` may read it. */
  readonly watchesTransients: boolean;
  /** The row for a new record: the class's defaults, then `data`. Undeclared fields get their fallbacks. */
  create(data: unknown, loaded?: Row): Row;
  /** As `create`, but required top-level fields may be missing, for a hook to fill in. */
  createPartial(data: unknown, loaded?: Row): Row;
  /** Refuses a row from `createPartial` that still lacks a required field. */
  checkRequired(row: Row): void;
  /** The row for the current values of `entity`, with no defaults. Undeclared fields come from `base`. */
  capture(entity: object, base: Row): Row;
  /** An entity's declared fields, for comparison only. A value that is not valid reads as `base`'s. */
  read(entity: object, base: Row): Row;
  /** `row`, made by `create`, with the undeclared and unknown fields of `base` at every depth. */
  keepUndeclared(row: Row, base: Row): Row;
  /** Checks a patch now and returns what applies it to a row. */
  patch(patch: unknown, loaded?: Row): RowPatch;
  /** As `patch`, for an upsert: the id, version and dates in `data` are ignored. */
  merge(data: unknown, loaded?: Row): (row: Row) => Row;
  /** Checks a path and an amount now, and returns what adds it to a row. `value` is the new row value. */
  increment(path: string, by: unknown): (row: Row) => { row: Row; value: unknown };
  /** An instance that shares nothing mutable with `row`; only these top-level fields, if given. */
  hydrate(row: Row, positions?: readonly number[]): T;
  /** The value of a top-level field in an entity, even if it is concealed. */
  fieldValue(entity: object, property: string): unknown;
  /** Sets some properties, and undoes what their setters do to other stored fields. */
  assign(entity: object, values: Record<string, unknown>): void;
  /** Gives a hook's instance the transient values, at every depth, of an entity, data or a patch. */
  copyTransients(from: object, to: object): void;
  /** An entity's transient values, if `watchesTransients`. */
  transients(entity: object): TransientSnapshot | undefined;
}
