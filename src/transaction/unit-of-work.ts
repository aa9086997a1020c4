import { cellName, readCell, type Plan } from '../commit/plan';
import type { Context } from '../context';
import { isTraced, reportRetry, trace } from '../diagnostics/channels';
import { CrossSlotError, KeywrightError, LimitError } from '../errors';
import { RuleKeeper } from '../relations/rule-keeper';
import type { Claim } from '../table/claim';
import { isUndelivered } from '../table/outage';
import { StaleRecord, StaleSchema } from '../table/stale';
import type { Table } from '../table/table';
import { commitChanges } from '../write/commit-changes';
import type { Draft } from '../write/draft';
import type { Change } from '../write/plan-change';
import { CallGate } from './call-gate';
import type { Tracked, TrackedRecords } from './tracked-records';

/** Something else in a transaction than a record. */
export interface Part {
  /** Guards on what was read. Their remedy throws `StaleRecord`. */
  check?(plan: Plan): void;
  /** The writes, with guards on whatever could make them fail. */
  write?(plan: Plan): void;
  /** Appends events. They come last, so that a full Redis can still delete. */
  announce?(plan: Plan): void;
}

/** All that one run of a transaction's function has read and written. */
export class UnitOfWork {
  readonly gate = new CallGate();
  /** Set when a read met a newer schema. */
  outdated = false;
  private readonly records: Tracked[] = [];
  private readonly tables = new Map<Table, TrackedRecords>();
  private readonly followUps: (() => Promise<void>)[] = [];
  private keeper: RuleKeeper | undefined;
  private readonly parts: Part[] = [];
  private readonly undos: (() => void)[] = [];
  /** The unique values that were found free, each with what its claim held. */
  private readonly misses = new Set<string>();
  private reserved = 0;
  private home: { slot: string; name: string } | undefined;

  constructor(readonly context: Context) {}

  /** Takes in a hashtag, which on a Cluster must be the same as all the others. */
  enter(slot: string, name: string): void {
    const home = (this.home ??= { slot, name });
    if (home.slot === slot || !this.context.link.driver.cluster) return;
    throw new CrossSlotError(
      home.name === name
        ? `A transaction reaches two partitions of ${name}, which a Cluster keeps apart; keep to one record, or do without \`partitions\`.`
        : `A transaction reaches ${home.name} and ${name}, which a Cluster keeps in different slots; give both the same \`group\`.`,
    );
  }

  /** Counts a record against the limit, before it is read. */
  reserve(): void {
    const limit = this.context.policy.maxTransactionRecords;
    if (++this.reserved > limit) throw overLimit(`${limit} records`, 'maxTransactionRecords');
  }

  /** Guards on a unique value's staying free: its claim keeps the text that it had. */
  miss({ cell, shard }: Claim, text: string | null): void {
    const name = JSON.stringify([cellName(cell), text]);
    if (this.misses.has(name)) return;
    this.misses.add(name);
    const stale = () => {
      throw new StaleRecord(cellName(cell));
    };
    const test = { read: readCell(cell), equals: text };
    this.add({ check: (plan) => plan.expect(test, stale).guards.push(shard.epochGuard) });
  }

  get rules(): RuleKeeper {
    return (this.keeper ??= new RuleKeeper(this));
  }

  recordsOf(table: Table): TrackedRecords {
    let records = this.tables.get(table);
    if (!records) {
      records = { layout: table.layout, reading: new Map(), tracked: new Map() };
      this.tables.set(table, records);
    }
    return records;
  }

  track(table: Table, record: Tracked): void {
    this.records.push(record);
    this.recordsOf(table).tracked.set(record.id, record);
  }

  /** A read that meets a newer schema makes the whole transaction run again, even if it is caught. */
  async fresh<T>(read: Promise<T>): Promise<T> {
    try {
      return await read;
    } catch (error) {
      if (error instanceof StaleSchema) this.outdated = true;
      throw error;
    }
  }

  /** Registers what to run once the writes are stored. */
  afterCommit(followUp: () => Promise<void>): void {
    this.followUps.push(followUp);
  }

  add(part: Part): void {
    this.parts.push(part);
  }

  onAbort(undo: () => void): void {
    this.undos.push(undo);
  }

  /** Takes back what was done to users' objects. */
  abort(): void {
    for (const undo of this.undos.splice(0).reverse()) undo();
  }

  /** Commits every write, if every read still holds. */
  async commit(): Promise<void> {
    const store = () => this.watched(this.store());
    await (isTraced() ? trace({ operation: 'commit' }, store) : store());
    this.undos.length = 0;
    const failures: unknown[] = [];
    for (const followUp of this.followUps) await followUp().catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }

  /** Only checks that every read still holds. */
  verify(): Promise<void> {
    return this.watched(this.send(false));
  }

  private async store(): Promise<void> {
    try {
      if (this.keeper) await this.keeper.check();
      await this.send(true);
    } catch (error) {
      // A refusal counts only if the reads behind it hold.
      if (error instanceof KeywrightError && !isUndelivered(error)) await this.send(false);
      throw error;
    }
  }

  /** Prepares for the next run, if this one turns out to be stale. */
  private async watched(sending: Promise<void>): Promise<void> {
    try {
      await sending;
    } catch (error) {
      if (error instanceof StaleRecord) reportRetry('record');
      if (error instanceof StaleSchema) {
        reportRetry('schema');
        for (const [table, { layout }] of this.tables) await table.refresh(layout);
      }
      throw error;
    }
  }

  private async send(writing: boolean): Promise<void> {
    const { context, home } = this;
    if (this.outdated) throw new StaleSchema();
    if (!home) return;
    const changes = this.records.map(({ layout, id, before, current, ttl }): Change => {
      const written = writing && current !== before;
      return { layout, id, before, after: written ? (current?.row ?? null) : undefined, ttl };
    });
    const extend = ({ plan, entries }: Draft) => {
      for (const part of this.parts) part.check?.(plan);
      const commands = plan.commands.length;
      if (writing) for (const part of this.parts) part.write?.(plan);
      // A full Redis can still check reads, and delete.
      plan.frees = plan.commands.length === 0 || (plan.frees && plan.commands.length === commands);
      if (writing) for (const part of this.parts) part.announce?.(plan);
      const { maxTransactionIndexEntries: maxEntries, maxTransactionBytes } = context.policy;
      if (entries + this.misses.size > maxEntries) {
        throw overLimit(`${maxEntries} index entries`, 'maxTransactionIndexEntries');
      }
      if (plan.bytes > maxTransactionBytes) {
        throw overLimit(`${maxTransactionBytes} bytes`, 'maxTransactionBytes');
      }
    };
    const anywhere = !context.link.driver.cluster;
    await commitChanges(context, home.slot, changes, { anywhere, extend });
  }
}

function overLimit(amount: string, setting: string): LimitError {
  return new LimitError(`A transaction has over ${amount}; split it or raise policy.${setting}.`);
}
