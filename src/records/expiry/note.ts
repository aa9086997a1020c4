/** The expiry note: a key beside a record with a deadline, which outlives it and lists its entries. */
import { CorruptRecordError } from '../../common/errors';
import type { Predicate } from '../../engine/commit/call';
import { removeAt, writeAt } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import { NONE, type IndexKind } from '../../indexes/kinds/index-kind';
import type { Stored } from '../../schema/codec/types';
import type { IndexedRecord } from '../write/index-entries';

export interface ExpiryNote {
  /** The record's stamp. */
  readonly stamp: string;
  readonly indexes: readonly (readonly [
    name: string,
    members: readonly string[],
    claims: readonly string[],
  ])[];
}

export function writeNote(plan: Plan, record: IndexedRecord, stored: Stored): void {
  const { layout, partition, id, idPart } = record;
  const indexes = layout.indexes.map((index) => [
    index.name,
    index.members(stored, idPart),
    index.claims(stored.row),
  ]);
  plan.run(writeAt({ key: partition.keys.note(id) }, JSON.stringify([stored.stamp, ...indexes])));
}

/** Gives a record's note, if it has one, the revision that the record's stamp now starts with. */
export function reviseNote(plan: Plan, key: string, revision: string): void {
  const when = { read: { name: 'STRLEN', key }, min: 1, max: Number.MAX_SAFE_INTEGER };
  plan.run({ name: 'SETRANGE', key, args: ['2', revision], when });
}

export function removeNote(plan: Plan, { partition, id }: IndexedRecord): void {
  plan.run(removeAt({ key: partition.keys.note(id) }));
}

export function parseNote(key: string, text: string): ExpiryNote {
  try {
    const [stamp, ...indexes] = JSON.parse(text) as [string, ...ExpiryNote['indexes']];
    return { stamp, indexes };
  } catch (cause) {
    const message = 'The note of an expiring record is damaged; run check({ repair: true }).';
    throw new CorruptRecordError(message, { key, cause });
  }
}

/** The entries that a note's record had in an index. Those of a built-in one follow from the stamp. */
export function notedEntries({ stamp, indexes }: ExpiryNote, index: IndexKind, idPart: string) {
  if (index.paths.length === 0 && !index.filter) {
    return { members: index.members({ row: [], stamp }, idPart), claims: NONE };
  }
  const [, members = NONE, claims = NONE] = indexes.find(([name]) => name === index.name) ?? [];
  return { members, claims };
}

/** Passes while the note is the one that was read. */
export function noteUnchanged(key: string, { stamp }: ExpiryNote): Predicate {
  return { read: { name: 'GETRANGE', key, args: ['2', String(stamp.length + 1)] }, equals: stamp };
}
