import type { Row } from '../codec/types';

/**
 * Moves one entity's values between users' objects and rows, checking all that comes in. Fields
 * with the role `version`, `createdAt` or `updatedAt`, and a generated id, may be missing from
 * input: the writer fills them.
 */
export interface Mapper<T> {
  /** The row for a new record: the class's defaults, then `data`. Undeclared fields fall back. */
  create(data: unknown): Row;
  /** As `create`, but required top-level fields may be missing, for a hook to fill in. */
  createPartial(data: unknown): Row;
  /** The row for `entity` as it stands, with no defaults. Undeclared fields come from `base`. */
  capture(entity: object, base: Row): Row;
  /** `row`, made by `create`, with the undeclared and unknown fields of `base` at every depth. */
  keepUndeclared(row: Row, base: Row): Row;
  /** Checks a patch now and returns what applies it to a row. */
  patch(patch: unknown): (row: Row) => Row;
  /** Checks a path and a step now. `apply` gives the new row and value, within `min` and `max`. */
  increment(path: string, by: unknown): (row: Row) => { row: Row; value: number | bigint };
  /** An instance that shares nothing mutable with `row`; only these top-level fields, if given. */
  hydrate(row: Row, positions?: readonly number[]): T;
}
