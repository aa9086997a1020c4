/** From a record's old state and its new one to guards and commands. */
import type { Ttl } from '../../common/ttl';
import { commitPlan } from '../../engine/commit-plan';
import type { Operand } from '../../engine/commit/call';
import { locationName, removeAt, type Location } from '../../engine/commit/location';
import type { Plan, PlanContributor } from '../../engine/commit/plan';
import { StaleRecord } from '../../engine/stale';
import { deadlineOf, newStamp } from '../../indexes/stamp';
import type { Row, Stored } from '../../schema/codec/types';
import { behindError } from '../catalog/schema-version';
import { retryAfterSweep } from '../expiry/make-room';
import { removeNote, writeNote } from '../expiry/note';
import { sweepRecord } from '../expiry/sweep-record';
import type { Layout } from '../layout';
import type { Partition } from '../partition';
import { reindex, type IndexedRecord } from './index-entries';
import { expectRecord } from './record-guard';

export interface Change {
  readonly layout: Layout;
  readonly id: string;
  /** The record as it was read. The plan guards on its still being so. */
  readonly before: Stored | null;
  /** `before` is a guess, and was not read. */
  readonly guessed?: boolean;
  /** The row to store; null to delete the record; undefined to only guard on it. */
  readonly after: Row | null | undefined;
  /** Undefined keeps the deadline. */
  readonly ttl?: Ttl;
  /** The deadline in server time, in place of `ttl`. */
  readonly expiresAt?: number;
  /** Names and values in turn, of hash fields that the schema lacks. */
  readonly foreignFields?: readonly Operand[];
  /** It stores no value of this process's class, so a class that is behind may make it too. */
  readonly repair?: boolean;
}

/** How far the deadline index is kept ahead of the true deadline, for the server's rounding. */
const DEADLINE_MARGIN_MS = 2;

/** One change's part of one plan. */
class ChangePlanner implements IndexedRecord {
  readonly layout: Layout;
  readonly id: string;
  readonly partition: Partition;
  readonly idPart: string;
  private readonly location: Location;

  constructor(
    private readonly plan: Plan,
    private readonly change: Change,
  ) {
    const { layout, id } = change;
    this.layout = layout;
    this.id = id;
    this.partition = layout.partitions.of(id);
    this.idPart = layout.idPart(id);
    this.location = this.partition.locate(id);
  }

  run(): Stored | null {
    const { plan, layout, partition } = this;
    const { before, after, repair } = this.change;
    plan.expectOnce(partition.epochGuard);
    expectRecord(plan, layout, this.location, before, () => this.onChanged());
    if (after === undefined) return before;
    if (layout.behind && !repair) {
      plan.postpone(() => partition.refuse(behindError(layout.schema.name, layout.entry.version)));
      return before;
    }
    plan.ids.push(layout.idValue(this.id));
    if (after) return this.store(after);
    plan.markFreeing();
    if (before) this.remove(before);
    return null;
  }

  private async onChanged(): Promise<never> {
    const { layout, location } = this;
    const { before, guessed } = this.change;
    if (!before && !guessed)
      await layout.format.assertNoForeignData(this.partition.reader, location);
    throw new StaleRecord(locationName(location));
  }

  private store(row: Row): Stored {
    const { plan, layout, partition, location } = this;
    const { before, foreignFields } = this.change;
    const { format } = layout;
    plan.markGrowing();
    if (!before && format.supportsTtl) this.expectNoNote();
    const oldDeadline = before ? deadlineOf(before.stamp) : undefined;
    const deadline = this.newDeadline(oldDeadline);
    const stored = { row, stamp: newStamp(deadline) };
    reindex(plan, this, before, stored);
    format.write(plan, location, before?.row, row, stored.stamp);
    if (foreignFields) plan.runEach('HSET', location.key, foreignFields);
    if (format.supportsTtl) this.setRedisDeadline();
    if (deadline !== undefined) {
      writeNote(plan, this, stored);
      // The sweeper is woken only now, as a sweep before the write would find nothing and stop.
      (plan.afterWrite ??= []).push(partition.markExpiring);
    } else if (oldDeadline !== undefined) removeNote(plan, this);
    return stored;
  }

  private remove(before: Stored): void {
    const { plan } = this;
    plan.run(removeAt(this.location));
    reindex(plan, this, before, null);
    if (deadlineOf(before.stamp) !== undefined) removeNote(plan, this);
  }

  /** The time under which the deadline index will hold the record. It is never after the true one. */
  private newDeadline(old: number | undefined): number | undefined {
    const { partition } = this;
    const { ttl, expiresAt } = this.change;
    if (typeof ttl !== 'number' && expiresAt === undefined) return ttl === null ? undefined : old;
    // Plans that follow must guard on expiry notes, even before this one is written.
    partition.markExpiring();
    if (expiresAt !== undefined) return expiresAt - DEADLINE_MARGIN_MS;
    const time = partition.committer.now(partition.hashtag);
    this.plan.guards.push({ kind: 'clock', time });
    return time + ttl! - DEADLINE_MARGIN_MS;
  }

  private setRedisDeadline(): void {
    const {
      plan,
      location: { key },
    } = this;
    const { before, ttl, expiresAt } = this.change;
    if (expiresAt !== undefined) plan.run({ name: 'PEXPIREAT', key, args: [String(expiresAt)] });
    else if (typeof ttl === 'number') plan.run({ name: 'PEXPIRE', key, args: [String(ttl)] });
    else if (ttl === null && before) plan.run({ name: 'PERSIST', key });
  }

  /** An earlier record with this id may have expired. Its index entries must be swept first. */
  private expectNoNote(): void {
    const { plan, layout, partition, id } = this;
    if (!partition.expiring) plan.guards.push(partition.nothingExpires);
    else
      plan.expectAbsent(partition.keys.note(id), async () => void (await sweepRecord(layout, id)));
  }
}

/** Adds one record's change to a plan, and gives the record as it will then be. */
export function planChange(plan: Plan, change: Change): Stored | null {
  return new ChangePlanner(plan, change).run();
}

/**
 * Commits one record's change, with whatever `also` adds, and gives the record as it now is. It throws
 * `StaleRecord` or `StaleSchema` for the caller to read again.
 */
export function commitChange(change: Change, also?: PlanContributor): Promise<Stored | null> {
  const { context, hashtag, userCommitOptions } = change.layout.partitions.of(change.id);
  let stored: Stored | null;
  const contribute = (plan: Plan) => {
    stored = planChange(plan, change);
    also?.(plan);
  };
  return commitPlan(context, hashtag, contribute, userCommitOptions).then(
    () => stored,
    (error) =>
      retryAfterSweep(context, error, () =>
        commitPlan(context, hashtag, contribute, userCommitOptions).then(() => stored),
      ),
  );
}
