import { AsyncResource } from 'node:async_hooks';
import { ConflictError, ValidationError } from '../../common/errors';
import type { InFlight } from '../../common/in-flight';
import { awaitRetry } from '../../common/retry';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import { matches } from '../../query/filter';
import type { Finder, Found } from '../../query/finder';
import { parseQuery, QUERY_OPTIONS } from '../../query/parse';
import { planLookup } from '../../query/planner';
import { Claim } from '../../records/claims/claim';
import type { Sweeper } from '../../records/expiry/sweeper';
import type { IdGenerator } from '../../records/ids/id-generator';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { appendEvents } from '../../records/write/events';
import type { Stored } from '../../schema/codec/types';
import type { Lifecycle } from '../hooks/lifecycle';
import type { Includable } from '../relations/relations';
import { RuleKeeper } from '../relations/rule-keeper';
import { isChild } from '../relations/rules';
import type { DirectSession, Session } from '../session';
import { withKeptFields, type Mutation, type Written } from '../write/mutation';
import { writeMutex } from '../write/write-mutex';
import { runNested } from './run-transaction';
import type { RecordState, TrackedRecord, TrackedRecords } from './tracked-records';
import { UnitOfWork } from './unit-of-work';

const LOOKUP_OPTIONS = ['where', 'select'];

/** One entity in one run of a transaction: reads are remembered, and writes are held back. */
export class TransactionSession implements Session {
  readonly table: Table;
  readonly inFlight: InFlight;
  readonly ids: IdGenerator;
  readonly finder: Finder;
  readonly sweeper: Sweeper;
  readonly layout: Layout;
  readonly lifecycle: Lifecycle | undefined;
  readonly includable: ReadonlyMap<string, Includable>;
  readonly traceIds: boolean;
  readonly holdsWrites = true;
  private readonly work: UnitOfWork;
  private readonly records: TrackedRecords;

  constructor(
    readonly direct: DirectSession,
    private readonly buffer: TransactionBuffer,
    readonly checksEveryRead: boolean,
  ) {
    ({ table: this.table, ids: this.ids, finder: this.finder, sweeper: this.sweeper } = direct);
    ({ lifecycle: this.lifecycle, includable: this.includable, traceIds: this.traceIds } = direct);
    this.inFlight = buffer.calls;
    this.work = buffer.run.companion(UnitOfWork);
    this.records = this.work.recordsOf(direct.table);
    this.layout = this.records.layout;
  }

  peer(table: Table): Session {
    return new TransactionSession(this.direct.peer(table), this.buffer, this.checksEveryRead);
  }

  async load(ids: readonly string[], select?: readonly number[]): Promise<Found> {
    const records = await Promise.all(ids.map(async (id) => (await this.stateOf(id)).current));
    return { layout: this.layout, records, select };
  }

  async first(input: unknown): Promise<Found> {
    const { layout, checksEveryRead } = this;
    const columns = this.finder.columns(layout);
    const query = parseQuery(columns, input, checksEveryRead ? LOOKUP_OPTIONS : QUERY_OPTIONS);
    const { branches, select, limit, offset } = query;
    const lookup = branches.length === 1 ? planLookup(columns, branches[0]) : undefined;
    if (lookup?.values.length !== 1 || limit === 0 || offset > 0) {
      if (!checksEveryRead) return this.direct.first(input);
      const { entity } = columns;
      const message = `tx.repository reads ${entity} only by an id or one value of a unique index; run other queries through store.repository.`;
      throw new ValidationError(message, { entity });
    }
    const [value] = lookup.values;
    const stored = lookup.unique
      ? await this.ownerOf(new Claim(layout, lookup.unique, value))
      : (await this.stateOf(value)).current;
    const found = stored && matches(columns, branches[0], stored.row);
    return { layout, records: found ? [stored] : [], select };
  }

  async lifetime(id: string): Promise<number | null | undefined> {
    const { current, ttl } = await this.stateOf(id);
    if (!current) return undefined;
    if (ttl !== undefined) return ttl;
    // If it has just gone, the guard on it makes the transaction run again.
    return (await this.direct.lifetime(id)) ?? null;
  }

  pendingIds(): string[] {
    const { buffer } = this;
    const written = [...this.records.tracked.values()].filter(
      (record) => buffer.peek(record) !== record.initial,
    );
    return written.map(({ id }) => id);
  }

  mutate(id: string, given: Mutation): Promise<Written> {
    const mutation = this.lifecycle?.screen(given) ?? given;
    if (mutation === given && !given.edit) return this.apply(id, mutation);
    // The user's code may write too, and must not have written twice if it has to run again.
    const run = () => this.nest((session) => session.apply(id, mutation));
    const record = `${this.layout.schema.name}:${id}`;
    return writeMutex(this.buffer, this.table.context).run([record], run);
  }

  nest<R>(body: (session: TransactionSession) => Promise<R>): Promise<R> {
    const { direct, checksEveryRead } = this;
    return runNested(this.buffer, (buffer) =>
      body(new TransactionSession(direct, buffer, checksEveryRead)),
    );
  }

  private async apply(id: string, mutation: Mutation): Promise<Written> {
    const { layout, buffer, table, work } = this;
    const { rules } = this.direct;
    buffer.enter(layout.partitions.of(id).hashtag, layout.schema.name);
    const record = await this.track(id);
    const isParent = layout.schema.referencedBy !== undefined;
    if (isParent && typeof mutation.ttl === 'number') await rules.assertMayExpire(table);
    const toParents = isChild(table, layout) && (await rules.toParents(table, layout));
    const fromChildren =
      isParent &&
      mutation.removes &&
      (await rules.fromChildren(table, (one) => work.recordsOf(one).layout));
    for (let attempt = 1; ; attempt++) {
      const state = buffer.get(record);
      const before = state.current;
      const decided = mutation.decide(before, layout);
      const decision = decided instanceof Promise ? await decided : decided;
      if (buffer.get(record) !== state) {
        await awaitRetry(attempt, layout.policy.maxAttempts, () => selfConflict(layout, id));
        continue;
      }
      if (decision === undefined) return { layout, before, after: before };
      const after = decision && { row: withKeptFields(layout, before, decision), stamp: '' };
      const { ttl = state.ttl } = mutation;
      buffer.set(record, { current: after, ttl });
      const written = { layout, before, after };
      if (before?.row !== after?.row) {
        this.schedule(id, written);
        if (toParents) work.run.companion(RuleKeeper).wroteChild(buffer, toParents);
        if (fromChildren)
          await work.run.companion(RuleKeeper).deletedParent(this, buffer, fromChildren, id);
      }
      if (typeof mutation.ttl === 'number') await this.sweeper.pace();
      return written;
    }
  }

  onAbort(undo: () => void): void {
    this.buffer.onAbort(undo);
  }

  /** Holds back a write's event for the commit, and its after-hooks until that has succeeded. */
  private schedule(id: string, written: Written): void {
    const { layout, lifecycle, buffer } = this;
    if (layout.schema.events) {
      const steps = [{ before: written.before?.row, after: written.after?.row }];
      buffer.writes.push((plan) => appendEvents(plan, layout, id, steps));
    }
    if (lifecycle) buffer.afterCommit.push(AsyncResource.bind(() => lifecycle.afterWrite(written)));
  }

  /** Whether a read of a hashtag joins the transaction. */
  private joins(hashtag: string): boolean {
    if (this.checksEveryRead) this.buffer.enter(hashtag, this.layout.schema.name);
    return this.buffer.reaches(hashtag);
  }

  private async stateOf(id: string): Promise<RecordState> {
    const record = await this.read(id);
    return this.buffer.get(record);
  }

  /** A record as Redis holds it. The commit checks it, if it can. */
  private read(id: string): Promise<TrackedRecord> {
    return this.joins(this.layout.partitions.of(id).hashtag) ? this.track(id) : this.fetch(id);
  }

  private track(id: string): Promise<TrackedRecord> {
    let record = this.records.reading.get(id);
    if (record) return record;
    const { work } = this;
    work.run.countRecord(this.layout.partitions.of(id).hashtag);
    record = this.fetch(id).then((fetched) => {
      work.track(this.table, fetched);
      return fetched;
    });
    this.records.reading.set(id, record);
    return record;
  }

  private async fetch(id: string): Promise<TrackedRecord> {
    const { layout } = this;
    const [before] = await this.work.watchSchema(layout.records.load([id]));
    return { layout, id, before, initial: { current: before } };
  }

  /** The record that holds a unique value, as this transaction sees things. */
  private async ownerOf(claim: Claim): Promise<Stored | null> {
    const { buffer } = this;
    const { index, value, partition } = claim;
    const holds = (stored: Stored | null) => !!stored && index.claims(stored.row).includes(value);
    const holderIn = (level: TransactionBuffer) =>
      [...this.records.tracked.values()].find((record) => holds(level.peek(record).current));
    buffer.assumeSame((level) => {
      const record = holderIn(level);
      return record && !holds(record.before) ? record : undefined;
    });
    const own = holderIn(buffer);
    if (own && this.joins(this.layout.partitions.of(own.id).hashtag))
      return buffer.get(own).current;
    const holder = await this.work.watchSchema(claim.read());
    const owner = holder && (await this.read(holder.owner));
    // The guard on a record that held the value shows that no other has it.
    if (owner && holds(owner.before)) {
      const { current } = buffer.get(owner);
      return holds(current) ? current : null;
    }
    if (this.joins(partition.hashtag)) this.work.miss(claim, holder?.text ?? null);
    return null;
  }
}

function selfConflict(layout: Layout, id: string): ConflictError {
  const entity = layout.schema.name;
  return new ConflictError(
    `A record of ${entity} kept changing while its update function or hook ran; change the entity that they are given, and do not write its record from inside them.`,
    { entity, id: layout.idValue(id) },
  );
}
