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
import { backfill, commitIf } from '../backfill';
import {
  DAMAGED,
  loadTolerantly,
  predicatesPass,
  readDeadlines,
  readNote,
} from '../tolerant-reads';
import type { CandidateProblem, CheckPass } from './check-pass';
import { findAbsent, type LoadedRecord } from './members';

/** Redis rounds, and reads its clock at more than one moment of a script. */
const CLOCK_SLACK_MS = 50;

function sameTexts(a: readonly string[], b: readonly string[]): boolean {
  const others = new Set(b);
  return a.length === b.length && a.every((text) => others.has(text));
}

/** Whether a note has a record's stamp and lists exactly its index entries. */
function noteMatches(
  { layout }: CheckPass,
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
function deadlinesAgree(
  { context }: Layout,
  stamped: number | undefined,
  actual: number | null,
): boolean {
  if (stamped === undefined || actual === null) return stamped === undefined && actual === null;
  return actual >= stamped - CLOCK_SLACK_MS && actual <= stamped + 2 * context.policy.timeout;
}

/** Rewrites a record's stamp, note and deadline index entry to match its TTL in Redis. */
async function adoptDeadline(layout: Layout, { id, stored }: LoadedRecord, actual: number | null) {
  const partition = layout.partitions.of(id);
  const ttl = actual === null ? null : Math.max(actual - (await partition.readTime()), 1);
  const change = { layout, id, before: stored, after: stored.row, ttl, repair: true };
  return commitIf(partition, [], (plan) => planChange(plan, change));
}

/** The records of one partition whose deadline or note is not what their stamp says. */
export async function findDeadlineProblems(
  pass: CheckPass,
  partition: Partition,
  records: readonly LoadedRecord[],
): Promise<CandidateProblem<string>[]> {
  const { layout } = pass;
  if (!layout.format.supportsTtl) return [];
  const keys = records.map(({ id }) => partition.locate(id).key);
  const deadlines = await readDeadlines(partition, keys);
  const findProblem = async (
    record: LoadedRecord,
    key: string,
    actual: number | null,
  ): Promise<CandidateProblem<string>[]> => {
    const { id, stored } = record;
    const confirm = () => predicatesPass(partition, [recordUnchanged(layout, id, stored)]);
    if (!deadlinesAgree(layout, deadlineOf(stored.stamp), actual)) {
      const repair = () => adoptDeadline(layout, record, actual);
      return [{ item: id, details: { kind: 'wrong-deadline', id, key }, confirm, repair }];
    }
    const { note } = await readNote(partition, id);
    if (note && note !== DAMAGED && noteMatches(pass, note, id, stored)) return [];
    const details = {
      kind: note ? 'wrong-note' : 'missing-note',
      id,
      key: partition.keys.note(id),
    } as const;
    return [{ item: id, details, confirm, repair: () => backfill(layout, id, stored, []) }];
  };
  const candidates = records.flatMap((record, i) => {
    const actual = deadlines[i];
    const persistent = actual === null && deadlineOf(record.stored.stamp) === undefined;
    return actual === undefined || persistent ? [] : findProblem(record, keys[i], actual);
  });
  return (await Promise.all(candidates)).flat();
}

async function findNoteProblem(
  pass: CheckPass,
  id: string,
  stored: Stored | null,
): Promise<CandidateProblem<string>[]> {
  const { layout } = pass;
  const partition = layout.partitions.of(id);
  const key = partition.keys.note(id);
  const now = await partition.readTime();
  const { note, unchanged: sameNote } = await readNote(partition, id);
  if (!note) return [];
  const predicates = [recordUnchanged(layout, id, stored), sameNote];
  const confirm = () => predicatesPass(partition, predicates);
  const details = { kind: 'orphan-note', id, key } as const;
  const deadline = note === DAMAGED ? undefined : deadlineOf(note.stamp);
  if (stored || deadline === undefined) {
    const repair = () => commitIf(partition, predicates, (plan) => plan.run(removeAt({ key })));
    return [{ item: id, details, confirm, repair }];
  }
  const repair = () => sweepRecord(layout, id);
  // A server that evicts may remove a record early, which counts as expiry.
  if (deadline > now + CLOCK_SLACK_MS && !(await layout.context.eviction.possible())) {
    const early = async () => (await confirm()) && deadline > (await partition.readTime());
    const lost = { kind: 'missing-record', id, key: partition.locate(id).key } as const;
    return [{ item: id, details: lost, confirm: early, repair }];
  }
  const tree = pass.tree(partition, DEADLINE_INDEX);
  if (tree.broken) return [];
  const absent = await findAbsent(
    tree,
    notedEntries(note as ExpiryNote, tree.index, layout.idPart(id)).members,
  );
  return absent.size > 0 ? [{ item: id, details, confirm, repair }] : [];
}

/** Looks for notes that belong to no record with a deadline, and that no sweep will remove. */
export function checkNotes(pass: CheckPass, all: string[]): Promise<void> {
  return pass.examine(all, async (ids) => {
    const records = await loadTolerantly(pass.layout, ids, []);
    const candidates = ids.flatMap((id, i) => {
      const stored = records[i];
      if (stored === DAMAGED || (stored && deadlineOf(stored.stamp) !== undefined)) return [];
      return findNoteProblem(pass, id, stored);
    });
    return (await Promise.all(candidates)).flat();
  });
}
