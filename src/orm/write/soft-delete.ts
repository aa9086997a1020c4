/** The mutations that soft-delete and restore a record, and what the others make of such a record. */
import { DuplicateKeyError, NotFoundError, SchemaError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { copyRow } from '../../schema/mapping/undeclared';
import type { Mutation, PatchMutation, Target } from './mutation';

/** Where in a row the `@DeletedAt` is. */
function position({ at, schema }: Layout): number {
  if (at.deletedAt >= 0) return at.deletedAt;
  throw new SchemaError(
    `softDelete and restore on ${schema.name} need a field for the date; add \`@DeletedAt deletedAt?: Date\` to the class.`,
  );
}

/** The mutation that soft-deletes or restores a record, unless that has been done. */
export function setDeleted(current: Layout, deleted: boolean): PatchMutation {
  position(current);
  return {
    kind: 'patch',
    withDeleted: true,
    condition: (layout, row) => layout.isDeleted(row) !== deleted,
    compiled: (layout) => (before: Row) => {
      const row = copyRow(before);
      row[position(layout)] = deleted ? Date.now() : undefined;
      return row;
    },
  };
}

/**
 * Refuses a mutation of a soft-deleted record, as if that were missing, though its id stays taken.
 * A delete and a change of the deadline reach it, and so does a mutation `withDeleted`.
 */
export function assertReachesDeleted(mutation: Mutation, { layout, id }: Target): void {
  const { kind } = mutation;
  if (mutation.withDeleted || kind === 'delete' || kind === 'setTtl') return;
  const [entity, key] = [layout.schema.name, layout.idValue(id)];
  const inserts = kind === 'insert' || (kind === 'merge' && mutation.source !== undefined);
  const error = inserts ? new DuplicateKeyError(entity, key) : new NotFoundError(entity, key);
  if (inserts) {
    error.message = `A soft-deleted record of ${entity} has this id; restore or delete it first, or use another id.`;
  }
  throw error;
}
