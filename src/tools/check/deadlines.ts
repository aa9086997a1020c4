/** Compares the deadlines that Redis holds with those in stamps and notes. */
import type { Stored } from '../../schema/codec/types';
import { clearCell } from '../../engine/commit/plan';
import type { Layout } from '../../records/layout';
import { DEADLINE_INDEX, type Shard } from '../../records/partition';
import { deadlineOf } from '../../indexes/stamp';
import { sweepRecord } from '../../records/write/commit';
import type { Note } from '../../records/expiry/note';
import { deadlineMember, planChange } from '../../records/write/plan-change';
import { backfill, commitIf } from './backfill';
import type { Inspection, Suspicion } from './inspection';
import { findAbsent, type Loaded } from './members';
import {
  DAMAGED,
  holds,
  loadEach,
  noted,
  readDeadlines,
  readNote,
  serverTime,
  unchanged,
} from './probe';

/** Redis rounds, and reads its clock at more than one moment of a script. */
const CLOCK_SLACK_MS = 50;

function sameTexts(a: readonly string[], b: readonly string[]): boolean {
  const others = new Set(b);
  return a.length === b.length && a.every((text) => others.has(text));
}

function describes(
  { layout }: Inspection,
  note: Note,
  id: string,
  { row, stamp }: Stored,
): boolean {
  const idPart = layout.idPart(id);
  const built = layout.indexes.filter(({ schema }) => schema.state === 'ready');
  return (
    note.stamp === stamp &&
    built.every((index) => {
      const { members, claims } = noted(note, index.name);
      return sameTexts(members, index.members(row, idPart)) && sameTexts(claims, index.claims(row));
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
  const shard = layout.shardOf(id);
  const ttl = actual === null ? null : Math.max(actual - (await serverTime(shard)), 1);
  const change = { layout, id, before: stored, after: stored.row, ttl };
  return commitIf(shard, [], (draft) => planChange(draft, change));
}

/** The records of one partition whose deadline or note is not what their stamp says. */
export async function suspectDeadlines(
  inspection: Inspection,
  shard: Shard,
  records: readonly Loaded[],
): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  if (layout.schema.buckets) return [];
  const keys = records.map(({ id }) => shard.keys.record(id).key);
  const deadlines = await readDeadlines(shard, keys);
  const suspect = async (
    record: Loaded,
    key: string,
    actual: number | null,
  ): Promise<Suspicion<string>[]> => {
    const { id, stored } = record;
    const confirm = () => holds(shard, [unchanged(layout, id, stored)]);
    if (!agrees(layout, deadlineOf(stored.stamp), actual)) {
      const mend = () => adoptDeadline(layout, record, actual);
      return [{ item: id, sighting: { kind: 'wrong-deadline', id, key }, confirm, mend }];
    }
    const { note } = await readNote(shard, id);
    if (note && note !== DAMAGED && describes(inspection, note, id, stored)) return [];
    const sighting = {
      kind: note ? 'wrong-note' : 'missing-note',
      id,
      key: shard.keys.note(id),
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
  const shard = layout.shardOf(id);
  const key = shard.keys.note(id);
  const now = await serverTime(shard);
  const { note, unchanged: sameNote } = await readNote(shard, id);
  if (!note) return [];
  const tests = [unchanged(layout, id, stored), sameNote];
  const confirm = () => holds(shard, tests);
  const sighting = { kind: 'orphan-note', id, key } as const;
  const deadline = note === DAMAGED ? undefined : deadlineOf(note.stamp);
  if (stored || deadline === undefined) {
    const mend = () => commitIf(shard, tests, ({ plan }) => plan.run(clearCell({ key })));
    return [{ item: id, sighting, confirm, mend }];
  }
  const mend = () => sweepRecord(layout, id);
  // A server that evicts may remove a record early, which counts as expiry.
  if (deadline > now + CLOCK_SLACK_MS && !(await layout.context.eviction.possible())) {
    const early = async () => (await confirm()) && deadline > (await serverTime(shard));
    const lost = { kind: 'missing-record', id, key: shard.keys.record(id).key } as const;
    return [{ item: id, sighting: lost, confirm: early, mend }];
  }
  const tree = inspection.tree(shard, DEADLINE_INDEX);
  if (tree.broken) return [];
  const absent = await findAbsent(tree, [deadlineMember(deadline, layout.idPart(id))]);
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
