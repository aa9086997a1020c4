import { AsyncResource } from 'node:async_hooks';
import { ConflictError, ValidationError } from '../../common/errors';
import type { CallRunner } from '../../common/in-flight';
import { awaitRetry } from '../../common/retry';
import type { Ttl } from '../../common/ttl';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import { planSingleLookup } from '../../query/access-paths';
import { matches } from '../../query/condition';
import type { Finder, Found } from '../../query/finder';
import { parseQuery, QUERY_OPTIONS } from '../../query/parse';
import { withinTenant } from '../../query/tenant-query';
import type { Claim } from '../../records/claims/claim';
import type { Layout } from '../../records/layout';
import { Prefetch } from '../../records/prefetch';
import type { RecordSet } from '../../records/record-set';
import type { Table } from '../../records/table';
import { appendEvents } from '../../records/write/events';
import type { Stored } from '../../schema/codec/types';
import type { Reference } from '../relations/reference';
import { RuleKeeper } from '../relations/rule-keeper';
import type { CallScope } from '../session/call-scope';
import type { EntityRuntime } from '../session/runtime';
import type { Session } from '../session/session';
import { visible } from '../session/visible';
import { decide, runsUserCode } from '../write/decide';
import { changesNothing, type Mutation, type Written } from '../write/mutation';
import { writeMutex } from '../write/write-mutex';
import { runNested } from './run-transaction';
import type { RecordState, TrackedRecord, TrackedRecords } from './tracked-records';
import { UnitOfWork } from './unit-of-work';

const LOOKUP_OPTIONS = ['where', 'select', 'withDeleted'];

/** One entity in one run of a transaction: reads are remembered, and writes are held back. */
export class TransactionSession implements Session {
  readonly runtime: EntityRuntime;
  readonly table: Table;
  readonly scope: CallScope;
  readonly tenant: string | undefined;
  readonly finder: Finder;
  readonly inFlight: CallRunner;
  readonly inTransaction = true;
  readonly showsDeleted: boolean;
  private readonly layout: Layout;
  private readonly work: UnitOfWork;
  private readonly records: TrackedRecords;

  constructor(
    readonly direct: Session,
    private readonly buffer: TransactionBuffer,
    readonly checksEveryRead: boolean,
  ) {
    this.runtime = direct.runtime;
    this.table = direct.table;
    this.scope = direct.scope;
    this.tenant = direct.tenant;
    this.finder = direct.finder;
    this.showsDeleted = direct.showsDeleted;
    this.inFlight = checksEveryRead ? buffer.calls.explicit : buffer.calls;
    this.work = buffer.run.companion(UnitOfWork);
    this.records = this.work.recordsOf(direct.table);
    this.layout = this.records.layout;
  }

  peer(table: Table): Session {
    return new TransactionSession(this.direct.peer(table), this.buffer, this.checksEveryRead);
  }

  /** A transaction's own reads never come from a cache. */
  fresh(): Session {
    return new TransactionSession(this.direct.fresh(), this.buffer, this.checksEveryRead);
  }

  withDeleted(): Session {
    return new TransactionSession(this.direct.withDeleted(), this.buffer, this.checksEveryRead);
  }

  async load(ids: readonly string[], select?: readonly number[]): Promise<Found> {
    const records = await Promise.all(ids.map(async (id) => (await this.stateOf(id)).current));
    return visible(this, { layout: this.layout, records, select });
  }

  async first(input: unknown): Promise<Found> {
    const { layout, checksEveryRead, finder } = this;
    if (this.scope.kind === 'across' && this.runtime.scoped) return this.direct.first(input);
    const [querySchema, set] = [finder.querySchema(layout), finder.recordSet(layout)];
    const query = parseQuery(querySchema, input, checksEveryRead ? LOOKUP_OPTIONS : QUERY_OPTIONS);
    const { branches, select, limit, offset } = withinTenant(query, set);
    const lookup = planSingleLookup(querySchema, branches);
    if (!lookup || limit === 0 || offset > 0) {
      if (!checksEveryRead) return this.direct.first(input);
      const { entity } = querySchema;
      const message = `tx.repository reads ${entity} only by an id or one value of a unique index; run other queries through store.repository.`;
      throw new ValidationError(message, { entity });
    }
    const [value] = lookup.values;
    const stored = lookup.unique
      ? await this.ownerOf(set, set.claim(lookup.unique, value))
      : (await this.stateOf(set.id(value))).current;
    const found = stored && matches(querySchema, branches[0], stored.row);
    return { layout, records: found ? [stored] : [], select };
  }

  async remainingTtl(id: string): Promise<Ttl | undefined> {
    const { current, ttl } = await this.stateOf(id);
    if (!current) return undefined;
    if (ttl !== undefined) return ttl;
    // If it has just gone, the guard on it makes the transaction run again.
    return (await this.direct.remainingTtl(id)) ?? null;
  }

  pendingIds(): string[] {
    const { buffer } = this;
    const written = [...this.records.tracked.values()].filter(
      (record) => buffer.peek(record) !== record.initial,
    );
    const set = this.finder.recordSet(this.layout);
    return written.map(({ id }) => id).filter((id) => set.has(id));
  }

  async mutate(id: string, mutation: Mutation): Promise<Written> {
    const { layout, buffer, table, work } = this;
    const { rules, lifecycle } = this.runtime;
    buffer.enter(layout.partitions.of(id).hashtag, layout.schema.name, layout.tenantOf(id));
    // A slow decision holds its record, so that later calls neither overtake it nor make it run again.
    const mutex = writeMutex(buffer, table.context);
    const holds = mutation.kind === 'merge' || runsUserCode(mutation, lifecycle);
    const key = `${layout.schema.name}:${id}`;
    let fromChildren: Reference[] | undefined;
    const apply = async () => {
      if (mutation.kind === 'delete' && layout.schema.referencedBy) {
        fromChildren = await rules.fromChildren(table, (one) => work.recordsOf(one).layout);
      }
      return await this.apply(id, mutation);
    };
    const written = await (holds || mutex.isHeld(key) ? mutex.run([key], apply) : apply());
    // The record is no longer held here, as a cascade may lead back to it.
    if (fromChildren && written.before !== written.after) {
      await work.run.companion(RuleKeeper).deletedParent(this, buffer, fromChildren, id);
    }
    return written;
  }

  nest<R>(body: (session: TransactionSession) => Promise<R>): Promise<R> {
    const { direct, checksEveryRead } = this;
    return runNested(this.buffer, (buffer) =>
      body(new TransactionSession(direct, buffer, checksEveryRead)),
    );
  }

  onAbort(undo: () => void): void {
    this.buffer.onAbort(undo);
  }

  private async apply(id: string, mutation: Mutation): Promise<Written> {
    const { layout, buffer, table, work } = this;
    const { rules, lifecycle } = this.runtime;
    const record = await this.track(id);
    const checking = rules.beforeWrite(table, layout, mutation);
    const toParents = checking && (await checking);
    for (let attempt = 1; ; attempt++) {
      const state = buffer.get(record);
      const before = state.current;
      const decided = decide(mutation, { layout, id, before }, lifecycle);
      const decision = decided instanceof Promise ? await decided : decided;
      if (buffer.get(record) !== state) {
        await awaitRetry(attempt, layout.policy.maxAttempts, () => selfConflict(layout, id));
        continue;
      }
      if (changesNothing(before, decision)) return { layout, before, after: before };
      const { row, ttl = state.ttl } = decision;
      const written = { layout, before, after: row && { row, stamp: '' } };
      buffer.set(record, { current: written.after, ttl });
      this.records.holders.add(record, row ?? undefined);
      if (row !== before?.row) {
        this.schedule(id, written);
        if (toParents) work.run.companion(RuleKeeper).wroteChild(buffer, toParents);
      }
      if (typeof decision.ttl === 'number') await table.sweeper.pace();
      return written;
    }
  }

  /** Holds back a write's event for the commit, and its after-hooks until that has succeeded. */
  private schedule(id: string, written: Written): void {
    const { layout, buffer } = this;
    const { lifecycle } = this.runtime;
    if (layout.schema.events) {
      const steps = [{ before: written.before?.row, after: written.after?.row }];
      buffer.writes.push((plan) => appendEvents(plan, layout, id, steps));
    }
    if (!lifecycle) return;
    // The after-hooks run in the async context of this call, not in that of the commit.
    buffer.afterCommit.push(AsyncResource.bind(() => lifecycle.afterWrite(written)));
  }

  /** Whether a read of a hashtag joins the transaction. */
  private joins(hashtag: string): boolean {
    if (this.checksEveryRead) this.buffer.enter(hashtag, this.layout.schema.name, this.tenant);
    return this.buffer.reaches(hashtag);
  }

  private async stateOf(id: string): Promise<RecordState> {
    const record = await this.read(id);
    return this.buffer.get(record);
  }

  /** A record as Redis holds it. The commit checks it, if it can. */
  private read(id: string, prefetch?: Prefetch): Promise<TrackedRecord> {
    return this.joins(this.layout.partitions.of(id).hashtag)
      ? this.track(id, prefetch)
      : this.fetch(id, prefetch);
  }

  private track(id: string, prefetch?: Prefetch): Promise<TrackedRecord> {
    let record = this.records.reading.get(id);
    if (record) return record;
    const { work } = this;
    work.run.countRecord(this.layout.partitions.of(id).hashtag);
    record = this.fetch(id, prefetch).then((fetched) => {
      work.track(this.table, fetched);
      return fetched;
    });
    this.records.reading.set(id, record);
    return record;
  }

  private async fetch(id: string, prefetch?: Prefetch): Promise<TrackedRecord> {
    const { layout } = this;
    const loading = Promise.resolve((prefetch ?? layout.records).load([id]));
    const [before] = await this.work.watchSchema(loading);
    return { layout, id, before, initial: { current: before } };
  }

  /** The record that holds a unique value, as this transaction sees things. */
  private async ownerOf(set: RecordSet, claim: Claim): Promise<Stored | null> {
    const { buffer } = this;
    const { index, value, partition } = claim;
    const holds = (stored: Stored | null) => !!stored && index.claims(stored.row).includes(value);
    const holderIn = (level: TransactionBuffer) =>
      this.records.holders
        .candidates(index.name, value)
        .find((record) => set.has(record.id) && holds(level.peek(record).current));
    buffer.assumeSame((level) => {
      const record = holderIn(level);
      return record && !holds(record.before) ? record : undefined;
    });
    const own = holderIn(buffer);
    if (own && this.joins(this.layout.partitions.of(own.id).hashtag))
      return buffer.get(own).current;
    const prefetch = new Prefetch(this.layout);
    const holder = await this.work.watchSchema(claim.lookUp(prefetch));
    const owner = holder && set.has(holder.owner) && (await this.read(holder.owner, prefetch));
    // The guard on a record that held the value shows that no other has it.
    if (owner && holds(owner.before)) {
      const { current } = buffer.get(owner);
      return holds(current) ? current : null;
    }
    // A Cluster keeps a global claim apart from the tenant. Taking the value is checked all the same.
    const isApart = buffer.run.cluster && this.tenant !== undefined && !index.scopedClaims;
    if (!isApart && this.joins(partition.hashtag)) this.work.miss(claim, holder?.text ?? null);
    return null;
  }
}

function selfConflict(layout: Layout, id: string): Error {
  const entity = layout.schema.name;
  return new ConflictError(
    `A record of ${entity} kept changing while its update function or hook ran; change the entity that they are given, and do not write its record from inside them.`,
    { entity, id: layout.idValue(id) },
  );
}
