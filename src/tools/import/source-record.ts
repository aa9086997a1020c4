import { ValidationError } from '../../common/errors';
import type { RawString } from '../raw-reader';
import type { ImportOptions } from './options';

export interface SourceField {
  readonly name: string;
  readonly value: RawString;
  readonly deadline: number | null;
}

/** One record as the source holds it, or the reason why it cannot be read. */
export type SourceRecord = { readonly key: string } & (
  | { readonly id: string; readonly fields: readonly SourceField[] }
  | { readonly id: string; readonly json: RawString; readonly deadline: number | null }
  | { readonly id?: string; readonly problem: string }
);

export type ReadableRecord = Exclude<SourceRecord, { problem: string }>;

/** Deadlines this close count as one: the same TTL was set on each key in turn. */
const SAME_DEADLINE_MS = 2000;

/** When a record expires, or null if never. */
export function sourceDeadline(
  record: ReadableRecord,
  rule: ImportOptions['deadline'],
): number | null {
  if ('json' in record) return record.deadline;
  let [earliest, latest] = [Infinity, 0];
  for (const { deadline } of record.fields) {
    earliest = Math.min(earliest, deadline ?? Infinity);
    latest = Math.max(latest, deadline ?? Infinity);
  }
  if (earliest === Infinity) return null;
  if (!rule && latest - earliest > SAME_DEADLINE_MS) {
    throw new ValidationError(
      'Its keys have different deadlines, and a record has one; set `deadline` to earliest or latest.',
    );
  }
  if (rule === 'earliest') return earliest;
  return latest === Infinity ? null : latest;
}
