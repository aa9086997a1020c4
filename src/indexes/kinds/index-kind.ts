import type { Row, Stored } from '../../schema/codec/types';
import type { FieldPath } from '../../schema/paths';
import type { IndexSchema } from '../../schema/types';

/** No entries. */
export const NONE: readonly string[] = [];

/**
 * One index of an entity. A kind only says which entries a record has: members, which are kept in
 * order in a B+ tree, and claims, each of which has one owner. Writes, sweeps, builds, checks and the
 * planner work from that, and know no kind by name.
 */
export interface IndexKind {
  readonly name: string;
  readonly state: IndexSchema['state'];
  /** The fields that its entries are made of. With none, they follow from the id and the stamp. */
  readonly paths: readonly FieldPath[];
  /** For each of `paths`, whether its text is compared without case. */
  readonly folded: readonly boolean[];
  /** Whether it has members, and so serves ranges and orders. */
  readonly ordered: boolean;
  /** Whether it has claims, and so serves lookups. */
  readonly unique: boolean;
  /** Whether a record can have more entries than one. */
  readonly many: boolean;
  /** Whether two states of a record are sure to have the same entries. */
  unchanged(before: Stored, after: Stored): boolean;
  /** A record's distinct members. Each ends in `idPart`. */
  members(record: Stored, idPart: string): readonly string[];
  /** A row's distinct unique values, each as levels of a key. */
  claims(row: Row): readonly string[];
  /** Refuses a row with a value that is too long to be indexed. */
  checkLimit(row: Row): void;
}

/** The base of the indexes that every entity has, whose one member needs none of a record's fields. */
export abstract class BuiltInIndex implements IndexKind {
  abstract readonly name: string;
  readonly state = 'ready';
  readonly paths = [];
  readonly folded = [];
  readonly ordered = true;
  readonly unique = false;
  readonly many = false;

  abstract unchanged(before: Stored, after: Stored): boolean;
  abstract members(record: Stored, idPart: string): readonly string[];

  claims(): readonly string[] {
    return NONE;
  }

  checkLimit(): void {}
}
