/** Writes to one record, as data. `decide.ts` says what each kind makes of the record. */
import type { Ttl } from '../../common/ttl';
import type { Layout } from '../../records/layout';
import type { Guess } from '../../records/write/read-modify-write';
import type { Row, Stored } from '../../schema/codec/types';
import type { RowPatch } from '../../schema/mapping/types';

export type Mutation =
  InsertMutation | PatchMutation | EditMutation | SetTtlMutation | DeleteMutation | MergeMutation;

interface BaseMutation {
  /** Undefined keeps the record's deadline. */
  readonly ttl?: Ttl | undefined;
  /** What the record probably is, which saves reading it. */
  readonly guess?: Guess | undefined;
  readonly condition?: RowCondition;
  readonly precondition?: Precondition | undefined;
  /** Whether it may change the fields of a soft-deleted record. */
  readonly withDeleted?: boolean | undefined;
}

/** Throws if a record is not as the caller requires. A missing record is left to the mutation. */
export type Precondition = (layout: Layout, row: Row) => void;

/** Whether a mutation applies to a record. If it does not, or the record is missing, nothing happens. */
export type RowCondition = (layout: Layout, row: Row) => boolean;

/** A checked row for a new record. */
export interface NewRecord {
  readonly layout: Layout;
  readonly row: Row;
  /** The object that it was made from, whose transient properties hooks and validators may read. */
  readonly source?: object | undefined;
}

export interface InsertMutation extends BaseMutation {
  readonly kind: 'insert';
  readonly record: NewRecord;
}

/** Sets or increments some fields. It runs none of the user's code. */
export interface PatchMutation extends BaseMutation {
  readonly kind: 'patch' | 'increment';
  /** The change, compiled for a layout. */
  readonly compiled: (layout: Layout) => RowPatch;
  /** The user's patch, whose transient properties hooks and validators may read. */
  readonly source?: object | undefined;
}

/** Has the user's function change an instance. */
export interface EditMutation extends BaseMutation {
  readonly kind: 'edit';
  readonly change: (entity: never) => unknown;
}

export interface SetTtlMutation extends BaseMutation {
  readonly kind: 'setTtl';
  readonly ttl: Ttl;
}

export interface DeleteMutation extends BaseMutation {
  readonly kind: 'delete';
}

/** Merges the caller's data with the stored record, by the rules of `save`, `upsert` or `replace`. */
export interface MergeMutation extends BaseMutation {
  readonly kind: 'merge';
  /** The caller's data, unless it is an entity that is being saved. */
  readonly source?: object | undefined;
  /** It is called again after a conflict. */
  merge(target: Target): Decision | Promise<Decision>;
}

/** The record that a mutation is applied to. */
export interface Target {
  readonly layout: Layout;
  readonly id: string;
  readonly before: Stored | null;
}

/** What a mutation makes of a record as it is. */
export interface Decision {
  /** Null is no record. The stored row itself changes no field. */
  readonly row: Row | null;
  /** Undefined keeps the record's deadline. */
  readonly ttl?: Ttl | undefined;
  /** The caller's object, whose transient properties hooks and validators may read. */
  readonly source?: object | undefined;
  readonly edit?: Edit | undefined;
  /** The row may lack required fields, until the before-hooks have run. */
  readonly partial?: boolean;
  /** `@BeforeInsert` has run on the row already. */
  readonly prepared?: boolean;
}

/** What the hooks must know of a loaded entity that the caller changed, beyond its stored fields. */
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
  /** After a delete it may lack the fields that no hook, event or index needed. */
  readonly before: Stored | null;
  readonly after: Stored | null;
}

export const DELETE: DeleteMutation = { kind: 'delete' };

/** Whether a decision leaves the record and its deadline as they are. */
export function changesNothing(before: Stored | null, { row, ttl }: Decision): boolean {
  return before ? row === before.row && ttl === undefined : row === null;
}
