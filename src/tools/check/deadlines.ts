/** Compares the deadlines that Redis holds with those in stamps and notes. */
import { removeAt } from '../../engine/commit/location';
import { DEADLINE_INDEX } from '../../indexes/kinds/deadline';
import { deadlineOf } from '../../indexes/stamp';
import { notedEntries, type ExpiryNote } from '../../records/expiry/note';
import { sweepRecord } from '../../records/expiry/sweep-record';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { planChange } from '../../records/write/plan-change';
import { recordUnchanged } from '../../records/write/record-guard';
import type { Stored } from '../../schema/codec/types';
import { backfill, commitIf } from './backfill';
import type { Inspection, Suspicion } from './inspection';
import { findAbsent, type Loaded } from './members';
import { DAMAGED, holds, loadEach, readDeadlines, readNote } from './probe';

/** Redis rounds, and reads its clock at more than one moment of a script. */
const CLOCK_SLACK_MS = 50;

function sameTexts(a: readonly string[], b: readonly string[]): boolean {
  const others = new Set(b);
  return a.length === b.length && a.every((text) => others.has(text));
}

function describes(
  { layout }: Inspection,
  note: ExpiryNote,
  id: string,
  { row, stamp }: Stored,
): boolean {
  const idPart = layout.idPart(id);
  const built = layout.indexes.filter((index) => index.state === 'ready');
  return (
    note.stamp === stamp &&
    built.every((index) => {
      const { members, claims } = notedEntries(note, index, idPart);
      return (
        sameTexts(members, index.members({ row, stamp }, idPart)) &&
        sameTexts(claims, index.claims(row))
      );
    })
  );
}

/** A stamp's deadline is early by as long as its write took to arrive, and never late. */
function agrees({ context }: Layout, stamped: number | undefined, actual: number | null): boolean {
  if (stamped === undefined || actual === null) return stamped === undefined && actual === null;
  return actual >= stamped - CLOCK_SLACK_MS && actual <= stamped + 2 * context.policy.timeout;
}

/** Takes up the deadline that Redis holds for a record. */
async function adoptDeadline(layout: Layout, { id, stored }: Loaded, actual: number | null) {
  const partition = layout.partitions.of(id);
  const ttl = actual === null ? null : Math.max(actual - (await partition.readTime()), 1);
  const change = { layout, id, before: stored, after: stored.row, ttl, repair: true };
  return commitIf(partition, [], (plan) => planChange(plan, change));
}

/** The records of one partition whose deadline or note is not what their stamp says. */
export async function suspectDeadlines(
  inspection: Inspection,
  partition: Partition,
  records: readonly Loaded[],
): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  if (layout.schema.buckets) return [];
  const keys = records.map(({ id }) => partition.locate(id).key);
  const deadlines = await readDeadlines(partition, keys);
  const suspect = async (
    record: Loaded,
    key: string,
    actual: number | null,
  ): Promise<Suspicion<string>[]> => {
    const { id, stored } = record;
    const confirm = () => holds(partition, [recordUnchanged(layout, id, stored)]);
    if (!agrees(layout, deadlineOf(stored.stamp), actual)) {
      const mend = () => adoptDeadline(layout, record, actual);
      return [{ item: id, sighting: { kind: 'wrong-deadline', id, key }, confirm, mend }];
    }
    const { note } = await readNote(partition, id);
    if (note && note !== DAMAGED && describes(inspection, note, id, stored)) return [];
    const sighting = {
      kind: note ? 'wrong-note' : 'missing-note',
      id,
      key: partition.keys.note(id),
    } as const;
    return [{ item: id, sighting, confirm, mend: () => backfill(layout, id, stored, []) }];
  };
  const suspects = records.flatMap((record, i) => {
    const actual = deadlines[i];
    const lasting = actual === null && deadlineOf(record.stored.stamp) === undefined;
    return actual === undefined || lasting ? [] : suspect(record, keys[i], actual);
  });
  return (await Promise.all(suspects)).flat();
}

async function suspectNote(
  inspection: Inspection,
  id: string,
  stored: Stored | null,
): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  const partition = layout.partitions.of(id);
  const key = partition.keys.note(id);
  const now = await partition.readTime();
  const { note, unchanged: sameNote } = await readNote(partition, id);
  if (!note) return [];
  const tests = [recordUnchanged(layout, id, stored), sameNote];
  const confirm = () => holds(partition, tests);
  const sighting = { kind: 'orphan-note', id, key } as const;
  const deadline = note === DAMAGED ? undefined : deadlineOf(note.stamp);
  if (stored || deadline === undefined) {
    const mend = () => commitIf(partition, tests, (plan) => plan.run(removeAt({ key })));
    return [{ item: id, sighting, confirm, mend }];
  }
  const mend = () => sweepRecord(layout, id);
  // A server that evicts may remove a record early, which counts as expiry.
  if (deadline > now + CLOCK_SLACK_MS && !(await layout.context.eviction.possible())) {
    const early = async () => (await confirm()) && deadline > (await partition.readTime());
    const lost = { kind: 'missing-record', id, key: partition.locate(id).key } as const;
    return [{ item: id, sighting: lost, confirm: early, mend }];
  }
  const tree = inspection.tree(partition, DEADLINE_INDEX);
  if (tree.broken) return [];
  const absent = await findAbsent(
    tree,
    notedEntries(note as ExpiryNote, layout.indexNamed(DEADLINE_INDEX)!, layout.idPart(id)).members,
  );
  return absent.size > 0 ? [{ item: id, sighting, confirm, mend }] : [];
}

/** Looks for notes that belong to no record with a deadline, and that no sweep will remove. */
export function checkNotes(inspection: Inspection, all: string[]): Promise<void> {
  return inspection.examine(all, async (ids) => {
    const records = await loadEach(inspection.layout, ids, []);
    const suspects = ids.flatMap((id, i) => {
      const stored = records[i];
      if (stored === DAMAGED || (stored && deadlineOf(stored.stamp) !== undefined)) return [];
      return suspectNote(inspection, id, stored);
    });
    return (await Promise.all(suspects)).flat();
  });
}
