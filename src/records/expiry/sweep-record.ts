import { existsAt, readAt } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import { plainRead } from '../../engine/read/reader';
import { throwStaleRecord } from '../../engine/stale';
import type { Layout } from '../layout';
import { appendEvents } from '../write/events';
import { changeEntries, indexedRecord } from '../write/index-entries';
import { readModifyWrite } from '../write/read-modify-write';
import { expectRecord } from '../write/record-guard';
import { notedEntries, noteUnchanged, parseNote, removeNote, type ExpiryNote } from './note';

/** What a sweep found: a record that is still there, an expired one's note, or neither. */
export type SweepResult = 'alive' | 'swept' | 'none';

/** Records in one step of a sweep. */
export const SWEEP_STEP = 256;

const EXPIRY = [{ before: undefined, after: undefined }];

function planSweep(plan: Plan, layout: Layout, id: string, note: ExpiryNote): void {
  const record = indexedRecord(layout, id);
  const { partition, idPart } = record;
  expectRecord(plan, layout, partition.locate(id), null, throwStaleRecord);
  plan.expect(noteUnchanged(partition.keys.note(id), note), throwStaleRecord).markFreeing();
  plan.ids.push(layout.idValue(id));
  removeNote(plan, record);
  for (const index of layout.allIndexes) {
    const { members, claims } = notedEntries(note, index, idPart);
    changeEntries(plan, record, index, members, claims, -1);
  }
  appendEvents(plan, layout, id, EXPIRY);
}

/** Removes the index entries and the note that a record has left behind, if it has expired. */
export function sweepRecord(layout: Layout, id: string): Promise<SweepResult> {
  const partition = layout.partitions.of(id);
  const key = partition.keys.note(id);
  const reads = [existsAt(partition.locate(id)), readAt({ key })].map(plainRead);
  return readModifyWrite({ layout }, id, {
    read: () => partition.reader.text(reads),
    async write(_, [alive, text]) {
      if (!text) return 'none';
      if (alive) return 'alive';
      const note = parseNote(key, text as string);
      await partition.commit((plan) => planSweep(plan, layout, id, note));
      return 'swept';
    },
  });
}
