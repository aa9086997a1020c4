import { ValidationError } from '../errors';
import { appendEvents } from '../events/append';
import type { Lifecycle } from '../hooks/lifecycle';
import { matches } from '../query/filter';
import type { Finder, Found } from '../query/finder';
import { parseQuery } from '../query/parse';
import { planLookup } from '../query/planner';
import type { Gate } from '../redis/gate';
import type { Relations } from '../relations/relations';
import type { Session } from '../repository/session';
import { Claim } from '../table/claim';
import type { Layout } from '../table/layout';
import type { Table } from '../table/table';
import type { IdGenerator } from '../write/id-generator';
import { withKeptFields, type Mutation, type Written } from '../write/mutation';
import type { Sweeper } from '../write/sweeper';
import type { Tracked, TrackedRecords } from './tracked-records';
import type { UnitOfWork } from './unit-of-work';

/** One entity in one run of a transaction: reads are remembered, and writes are held back. */
export class TransactionSession implements Session {
  readonly table: Table;
  readonly gate: Gate;
  readonly ids: IdGenerator;
  readonly finder: Finder;
  readonly sweeper: Sweeper;
  readonly layout: Layout;
  readonly lifecycle: Lifecycle | undefined;
  readonly relations: Relations | undefined;
  readonly traceIds: boolean;
  readonly holdsWrites = true;
  private readonly records: TrackedRecords;

  constructor(
    private readonly direct: Session,
    private readonly work: UnitOfWork,
  ) {
    ({ table: this.table, ids: this.ids, finder: this.finder, sweeper: this.sweeper } = direct);
    ({ lifecycle: this.lifecycle, relations: this.relations, traceIds: this.traceIds } = direct);
    this.gate = work.gate;
    this.records = work.recordsOf(direct.table);
    this.layout = this.records.layout;
  }

  current(): Session {
    return this;
  }

  peer(direct: Session): Session {
    return new TransactionSession(direct, this.work);
  }

  async load(ids: readonly string[], select?: readonly number[]): Promise<Found> {
    const records = await Promise.all(ids.map(async (id) => this.read(id)));
    return { layout: this.layout, records: records.map((record) => record.current), select };
  }

  async first(input: unknown): Promise<Found> {
    const { layout } = this;
    const columns = this.finder.columns(layout);
    const { entity } = columns;
    const { branches, select } = parseQuery(columns, input, ['where', 'select']);
    const lookup = branches.length === 1 ? planLookup(columns, branches[0]) : undefined;
    if (lookup?.values.length !== 1) {
      const message = `A transaction reads ${entity} only by an id or one value of a unique index; run other queries outside it.`;
      throw new ValidationError(message, { entity });
    }
    const [value] = lookup.values;
    const record = await (lookup.unique
      ? this.ownerOf(new Claim(layout, lookup.unique, value))
      : this.read(value));
    const stored = record?.current;
    const found = stored && matches(columns, branches[0], stored.row);
    return { layout, records: found ? [stored] : [], select };
  }

  async lifetime(id: string): Promise<number | null | undefined> {
    const { current, before, ttl } = await this.read(id);
    if (!current) return undefined;
    if (ttl !== undefined || !before) return ttl ?? null;
    // If it has just gone, the guard on it makes the transaction run again.
    return (await this.direct.lifetime(id)) ?? null;
  }

  async mutate(id: string, given: Mutation): Promise<Written> {
    const { layout } = this;
    this.relations?.admit(given);
    const mutation = this.lifecycle?.screen(given) ?? given;
    const record = await this.read(id);
    for (;;) {
      const before = record.current;
      const decided = mutation.decide(before, layout);
      const decision = decided instanceof Promise ? await decided : decided;
      if (record.current !== before) continue; // another call of this transaction came between
      if (decision === undefined) return { layout, before, after: before };
      record.current = decision && { row: withKeptFields(layout, before, decision), stamp: '' };
      if (mutation.ttl !== undefined) record.ttl = mutation.ttl;
      const written = { layout, before, after: record.current };
      if (before?.row !== written.after?.row) {
        this.schedule(id, written);
        if (this.relations) await this.work.rules.follow(this, id, !decision);
      }
      if (typeof mutation.ttl === 'number') await this.sweeper.pace();
      return written;
    }
  }

  onAbort(undo: () => void): void {
    this.work.onAbort(undo);
  }

  /** Holds back a write's event for the commit, and its after-hooks until that has succeeded. */
  private schedule(id: string, written: Written): void {
    const { layout, lifecycle, work } = this;
    if (layout.schema.events) {
      const steps = [{ before: written.before?.row, after: written.after?.row }];
      work.add({ announce: (plan) => appendEvents(plan, layout, id, steps) });
    }
    if (lifecycle) work.afterCommit(() => lifecycle.afterWrite(written));
  }

  private read(id: string): Promise<Tracked> {
    let record = this.records.reading.get(id);
    if (record) return record;
    const { layout, work } = this;
    work.enter(layout.shardOf(id).slot, layout.schema.name);
    work.reserve();
    record = work.fresh(layout.load([id])).then(([before]) => {
      const tracked = { layout, id, before, current: before };
      work.track(this.table, tracked);
      return tracked;
    });
    this.records.reading.set(id, record);
    return record;
  }

  /** The record that holds a unique value, as this transaction sees things. */
  private async ownerOf(claim: Claim): Promise<Tracked | undefined> {
    const { index, value, shard } = claim;
    const holds = (stored: Tracked['current']) =>
      !!stored && index.claims(stored.row).includes(value);
    const own = [...this.records.tracked.values()].find((record) => holds(record.current));
    if (own) return own;
    const holder = await this.work.fresh(claim.read());
    const owner = holder && (await this.read(holder.owner));
    // The guard on a record that held the value shows that no other has it.
    if (owner && holds(owner.before)) return holds(owner.current) ? owner : undefined;
    this.work.enter(shard.slot, this.layout.schema.name);
    this.work.miss(claim, holder?.text ?? null);
    return undefined;
  }
}
