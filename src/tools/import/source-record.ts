import { ValidationError } from '../../common/errors';
import type { ImportOptions } from './options';
import type { Raw } from './raw-reader';

export interface SourceField {
  readonly name: string;
  readonly value: Raw;
  readonly expires: number | null;
}

/** One record as an older layout holds it, or the reason why it cannot be read. */
export type SourceRecord = { readonly key: string } & (
  | { readonly id: string; readonly fields: readonly SourceField[] }
  | { readonly id: string; readonly json: Raw; readonly expires: number | null }
  | { readonly id?: string; readonly fault: string }
);

export type ReadableRecord = Exclude<SourceRecord, { fault: string }>;

/** Keys that were given one lifetime, one after the other, expire within this of each other. */
const SAME_DEADLINE_MS = 2000;

/** When a record expires, or null if never. */
export function expiryOf(record: ReadableRecord, rule: ImportOptions['deadline']): number | null {
  if ('json' in record) return record.expires;
  let [earliest, latest] = [Infinity, 0];
  for (const { expires } of record.fields) {
    earliest = Math.min(earliest, expires ?? Infinity);
    latest = Math.max(latest, expires ?? Infinity);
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
