import type { Row } from '../../schema/codec/types';
import type { Test } from '../../engine/commit/plan';
import { CorruptRecordError } from '../../common/errors';
import type { Layout } from '../layout';

/** What outlives a record that expires: enough to take it out of every index. */
export interface Note {
  /** The record's stamp. */
  readonly stamp: string;
  readonly indexes: readonly (readonly [
    name: string,
    members: readonly string[],
    claims: readonly string[],
  ])[];
}

export function noteText(layout: Layout, row: Row, idPart: string, stamp: string): string {
  const indexes = layout.indexes.map((index) => [
    index.name,
    index.members(row, idPart),
    index.claims(row),
  ]);
  return JSON.stringify([stamp, ...indexes]);
}

export function parseNote(key: string, text: string): Note {
  try {
    const [stamp, ...indexes] = JSON.parse(text) as [string, ...Note['indexes']];
    return { stamp, indexes };
  } catch (cause) {
    const message = 'The note of an expiring record is damaged; run check({ repair: true }).';
    throw new CorruptRecordError(message, { key, cause });
  }
}

/** Passes while the note is the one that was read. */
export function noteUnchanged(key: string, { stamp }: Note): Test {
  return { read: { name: 'GETRANGE', key, args: ['2', String(stamp.length + 1)] }, equals: stamp };
}
