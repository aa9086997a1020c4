import type { Layout } from '../../records/layout';
import type { Guess } from '../../records/write/read-modify-write';
import type { Row, Stored } from '../../schema/codec/types';

/** The row to store; null to delete the record; undefined to leave it. */
export type Decision = Row | null | undefined;

/** A write to one record, as a function of what the record is by then. */
export interface Mutation {
  /** It may be called again after a conflict. Giving `before.row` itself changes only `ttl`. */
  decide(before: Stored | null, layout: Layout): Decision | Promise<Decision>;
  /**
   * Milliseconds to live; null for no deadline; undefined to keep the deadline. It may be a
   * getter whose value `decide` settles, so read it after `decide`, and do not copy it.
   */
  readonly ttl?: number | null;
  /** It deletes without looking, so only the indexed fields need to be read. */
  readonly blind?: boolean;
  /** What the record probably is, which saves reading it. */
  readonly guess?: Guess;
  /** It is synchronous, has no `ttl` and keeps the record, so it may share a write with others. */
  readonly combinable?: boolean;
  /** It deletes the record or leaves it, and never stores a row. */
  readonly removes?: boolean;
  /** Its row may lack required fields, until the before-hooks have run. */
  readonly partial?: boolean;
  /** `@BeforeInsert` has run on its row already. */
  readonly prepared?: boolean;
  /** The caller's object, whose transient properties hooks and validators may read. */
  readonly source?: () => object | undefined;
  /** What the hooks must know of an entity that the caller changed in place, as of the last `decide`. */
  readonly edit?: () => Edit | undefined;
}

/** The caller's change to a loaded entity, beyond its stored fields. */
export interface Edit {
  /** A transient property has changed, so `@BeforeUpdate` runs even if no stored field has. */
  readonly transientsChanged: boolean;
  /** The fields as they were loaded, and as `@AfterLoad` showed them, if those differ. */
  readonly view: { readonly stored: Row; readonly shown: Row } | undefined;
  /** Takes the instance that `@BeforeUpdate` ran on, and its row. It may throw to stop the write. */
  readonly onHooked?: (entity: object, row: Row) => void;
}

/** What a mutation found and what it left. They are the same object if it wrote nothing. */
export interface Written {
  readonly layout: Layout;
  readonly before: Stored | null;
  readonly after: Stored | null;
}

/** A decided row with the fields that the mapper keeps: the version and the two dates. */
export function withKeptFields(layout: Layout, before: Stored | null, decided: Row): Row {
  const { version, createdAt, updatedAt } = layout.at;
  if (decided === before?.row || (version < 0 && createdAt < 0 && updatedAt < 0)) return decided;
  const row: Row = decided.slice();
  if (decided.unknown !== undefined) row.unknown = decided.unknown;
  const now = Date.now();
  if (version >= 0) row[version] = ((before?.row[version] as number | undefined) ?? 0) + 1;
  if (createdAt >= 0) row[createdAt] = before?.row[createdAt] ?? row[createdAt] ?? now;
  if (updatedAt >= 0) row[updatedAt] = now;
  return row;
}
