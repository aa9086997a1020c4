/** The pure step from a record's old state and its new one to guards and commands. */
import type { Row, Stored } from '../../schema/codec/types';
import { cellName, clearCell, type Plan, type Remedy } from '../../engine/commit/plan';
import { LimitError } from '../../common/errors';
import { ID_INDEX, type IndexCodec } from '../../indexes/kinds/ordered';
import { END, partOf } from '../../indexes/member';
import type { Cell } from '../../engine/keys/entity-keys';
import { Claim } from '../claims/claim';
import type { Layout } from '../layout';
import { DEADLINE_INDEX, type Shard } from '../partition';
import { StaleRecord, throwStaleRecord } from '../../engine/stale';
import { deadlineOf, newStamp } from '../../indexes/stamp';
import type { Draft } from './draft';
import { noteText, noteUnchanged, type Note } from '../expiry/note';

export interface Change {
  readonly layout: Layout;
  readonly id: string;
  /** The record as it was read. The plan guards on its still being so. */
  readonly before: Stored | null;
  /** `before` is a guess, and was not read. */
  readonly guessed?: boolean;
  /** The row to store; null to delete the record; undefined to only guard on it. */
  readonly after: Row | null | undefined;
  /** Milliseconds to live; null for no deadline; undefined to keep the deadline. */
  readonly ttl?: number | null;
  /** What an expired record left behind, to be swept. `before` and `after` are then null. */
  readonly note?: Note;
  /** Adds what goes with the change, such as its events, to each plan that is made of it. */
  readonly accompany?: (plan: Plan) => void;
}

/** How far the deadline index is kept ahead of the true deadline, for the server's rounding. */
const DEADLINE_MARGIN_MS = 2;

const NONE: readonly string[] = [];

export function deadlineMember(deadline: number, idPart: string): string {
  return partOf({ kind: 'int' }, deadline, false) + END + idPart;
}

/** Guards on a record's being as it was read. */
export function expectRecord(
  plan: Plan,
  layout: Layout,
  cell: Cell,
  stored: Stored | null,
  remedy?: Remedy,
): void {
  if (!stored) return void plan.expectCell(cell, null, remedy);
  plan.locks.push(cellName(cell));
  plan.expect(layout.records.hasStamp(cell, stored.stamp), remedy);
}

/** Those of `some` that are not among `others`. */
function without(some: readonly string[], others: readonly string[]): readonly string[] {
  if (others.length === 0 || some.length === 0) return some;
  if (others.length === 1 && some.length === 1) return some[0] === others[0] ? NONE : some;
  const excluded = new Set(others);
  return some.filter((text) => !excluded.has(text));
}

class ChangePlanner {
  private readonly shard: Shard;
  private readonly cell: Cell;
  private readonly idPart: string;

  constructor(
    private readonly draft: Draft,
    private readonly change: Change,
  ) {
    const { layout, id } = change;
    this.shard = layout.shardOf(id);
    this.cell = this.shard.keys.record(id);
    this.idPart = layout.idPart(id);
  }

  plan(): Stored | null {
    const { draft, shard } = this;
    const { layout, id, before, after, note } = this.change;
    draft.enter(shard);
    expectRecord(draft.plan, layout, this.cell, before, () => this.refused());
    if (after === undefined) return before;
    draft.plan.ids.push(layout.idValue(id));
    if (after) return this.store(after);
    if (note) this.sweep(note);
    else if (before) this.remove(before);
    return null;
  }

  private async refused(): Promise<never> {
    const { layout, before, guessed } = this.change;
    if (!before && !guessed) await layout.records.assertOurs(this.shard.reader, this.cell);
    throw new StaleRecord(cellName(this.cell));
  }

  private store(row: Row): Stored {
    const { draft, shard, cell, idPart } = this;
    const { layout, id, before, ttl } = this.change;
    const { plan } = draft;
    if (!before && !layout.schema.buckets) this.expectNoLeftovers();
    this.reindex(before?.row, row);
    if (!before) draft.index(shard.index(ID_INDEX), idPart, 1);

    const oldDeadline = before ? deadlineOf(before.stamp) : undefined;
    let deadline = ttl === null ? undefined : oldDeadline;
    if (typeof ttl === 'number') {
      const time = shard.committer.now(shard.slot);
      plan.guards.push({ kind: 'clock', time });
      deadline = time + ttl - DEADLINE_MARGIN_MS;
    }
    const stamp = newStamp(deadline);
    layout.records.write(plan, cell, before?.row, row, stamp);
    if (typeof ttl === 'number') plan.run({ name: 'PEXPIRE', key: cell.key, args: [String(ttl)] });
    else if (ttl === null && before && !layout.schema.buckets)
      plan.run({ name: 'PERSIST', key: cell.key });
    this.moveDeadline(oldDeadline, deadline);
    if (deadline !== undefined) {
      const text = noteText(layout, row, idPart, stamp);
      plan.run({ name: 'SET', key: shard.keys.note(id), args: [text] });
    }
    return { row, stamp };
  }

  private remove({ row, stamp }: Stored): void {
    this.draft.plan.run(clearCell(this.cell));
    this.reindex(row, undefined);
    this.forget(stamp);
  }

  private sweep(note: Note): void {
    const { layout, id } = this.change;
    this.draft.plan.expect(noteUnchanged(this.shard.keys.note(id), note), throwStaleRecord);
    this.forget(note.stamp);
    for (const [name, members, claims] of note.indexes) {
      const index = layout.indexes.find((kept) => kept.name === name);
      if (index) this.apply(index, members, claims, -1);
    }
  }

  private forget(stamp: string): void {
    this.draft.index(this.shard.index(ID_INDEX), this.idPart, -1);
    this.moveDeadline(deadlineOf(stamp), undefined);
  }

  private expectNoLeftovers(): void {
    const { draft, shard } = this;
    const { layout, id } = this.change;
    if (!shard.expiring) draft.plan.guards.push(shard.nothingExpires);
    else
      draft.plan.expectAbsent(shard.keys.note(id), () => void draft.unswept.push({ layout, id }));
  }

  private moveDeadline(from: number | undefined, to: number | undefined): void {
    if (from === to) return;
    const { draft, shard, idPart } = this;
    const deadlines = shard.index(DEADLINE_INDEX);
    if (from !== undefined) draft.index(deadlines, deadlineMember(from, idPart), -1);
    if (to === undefined) draft.plan.run({ name: 'UNLINK', key: shard.keys.note(this.change.id) });
    else {
      draft.index(deadlines, deadlineMember(to, idPart), 1);
      shard.markExpiring();
      draft.expiring.push(shard);
    }
  }

  private reindex(from: Row | undefined, to: Row | undefined): void {
    const { layout } = this.change;
    const { idPart } = this;
    let entries = 0;
    for (const index of layout.indexes) {
      const same = from && to && index.unchanged(from, to);
      if (same && !index.many) {
        entries++;
        continue;
      }
      if (to && !same) index.checkLimit(to);
      const members = to ? index.members(to, idPart) : NONE;
      const claims = to ? index.claims(to) : NONE;
      entries += Math.max(members.length, claims.length);
      if (entries > layout.context.policy.maxIndexEntries) throw tooManyEntries(layout, index);
      if (same) continue;
      const oldMembers = from ? index.members(from, idPart) : NONE;
      const oldClaims = from ? index.claims(from) : NONE;
      this.apply(index, without(oldMembers, members), without(oldClaims, claims), -1);
      this.apply(index, without(members, oldMembers), without(claims, oldClaims), 1);
    }
  }

  private apply(
    index: IndexCodec,
    members: readonly string[],
    claims: readonly string[],
    growth: 1 | -1,
  ): void {
    const { layout, id } = this.change;
    for (const member of members) this.draft.index(this.shard.index(index.name), member, growth);
    for (const value of claims) {
      this.draft.claim(new Claim(layout, index, value), growth > 0 ? 'taker' : 'releaser', id);
    }
  }
}

function tooManyEntries({ schema, context }: Layout, index: IndexCodec): LimitError {
  return new LimitError(
    `With the index ${index.name}, a record of ${schema.name} has over ${context.policy.maxIndexEntries} index entries; shorten its arrays or raise policy.maxIndexEntries.`,
  );
}

/** Adds one record's change to a draft, and gives the record as it will then be. */
export function planChange(draft: Draft, change: Change): Stored | null {
  const stored = new ChangePlanner(draft, change).plan();
  change.accompany?.(draft.plan);
  return stored;
}
