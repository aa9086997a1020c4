import { cellName, readCell, type Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { isTraced, reportRetry, trace } from '../../common/tracing';
import { KeywrightError, LimitError } from '../../common/errors';
import type { Claim } from '../../records/claims/claim';
import { isUndelivered } from '../../common/connection-failure';
import { StaleRecord, StaleSchema } from '../../engine/stale';
import type { Table } from '../../records/table';
import { commitChanges } from '../../records/write/commit';
import type { Draft } from '../../records/write/draft';
import type { Change } from '../../records/write/plan-change';
import { TransactionBuffer } from '../../engine/transaction/buffer';
import type { TrackedRecord, TrackedRecords } from './tracked-records';

/** A read, other than that of a record, that must still hold at the commit. */
interface HeldRead {
  readonly slot: string;
  /** Adds guards whose remedy throws `StaleRecord`. */
  readonly guard: (plan: Plan) => void;
}

/**
 * One run of an outermost transaction: all that it has read, and its commit. The reads of a nested
 * transaction stay even if that throws, since its error followed from them.
 */
export class UnitOfWork {
  readonly root = new TransactionBuffer(this);
  readonly cluster: boolean;
  /** Set when a read met a newer schema. */
  private outdated = false;
  private readonly records: TrackedRecord[] = [];
  private readonly tables = new Map<Table, TrackedRecords>();
  private readonly reads: HeldRead[] = [];
  /** The unique values that were found free, each with what its claim held. */
  private readonly misses = new Set<string>();
  /** How many records it has used in each hashtag, in the order in which it met those. */
  private readonly counts = new Map<string, number>();
  private readonly companions = new Map<unknown, unknown>();
  private readonly cleanUps: (() => Promise<void>)[] = [];

  constructor(readonly context: Context) {
    this.cluster = context.link.driver.cluster;
  }

  /** The run's one instance of a class that keeps state for it. */
  companion<T>(Kind: new (work: UnitOfWork) => T): T {
    if (!this.companions.has(Kind)) this.companions.set(Kind, new Kind(this));
    return this.companions.get(Kind) as T;
  }

  /** Counts a record against the limit, before it is read. */
  reserve(slot: string): void {
    const { counts } = this;
    const limit = this.context.policy.maxTransactionRecords;
    const [first = slot] = this.cluster ? [] : counts.keys();
    const count = (counts.get(first) ?? 0) + 1;
    counts.set(first, count);
    if (count > limit) throw overLimit(`${limit} records`, 'maxTransactionRecords');
  }

  /** Checks a read at the commit, unless a Cluster keeps it in another hashtag than that. */
  guardRead(slot: string, guard: (plan: Plan) => void): void {
    this.reads.push({ slot, guard });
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
    this.guardRead(shard.slot, (plan) => plan.expect(test, stale).guards.push(shard.epochGuard));
  }

  recordsOf(table: Table): TrackedRecords {
    let records = this.tables.get(table);
    if (!records) {
      records = { layout: table.layout, reading: new Map(), tracked: new Map() };
      this.tables.set(table, records);
    }
    return records;
  }

  track(table: Table, record: TrackedRecord): void {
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

  /** Takes up the stored schema of each entity that it has used. */
  async refresh(): Promise<void> {
    for (const [table, { layout }] of this.tables) await table.refresh(layout);
  }

  /** Registers what to do when the run has ended, whether or not it committed. It must not throw. */
  onEnd(cleanUp: () => Promise<void>): void {
    this.cleanUps.push(cleanUp);
  }

  async end(): Promise<void> {
    for (const cleanUp of this.cleanUps) await cleanUp();
  }

  /** Commits every write, if every read still holds. */
  commit(): Promise<void> {
    const store = () => this.reported(this.store());
    return isTraced() ? trace({ operation: 'commit' }, store) : store();
  }

  /** Only checks that every read still holds. */
  verify(): Promise<void> {
    return this.reported(this.send(false));
  }

  private async store(): Promise<void> {
    try {
      for (const write of this.root.writes) if (write.validate) await write.validate();
      await this.send(true);
    } catch (error) {
      // A refusal counts only if the reads behind it hold.
      if (error instanceof KeywrightError && !isUndelivered(error)) await this.send(false);
      throw error;
    }
  }

  private async reported(sending: Promise<void>): Promise<void> {
    try {
      await sending;
    } catch (error) {
      if (error instanceof StaleRecord) reportRetry('record');
      if (error instanceof StaleSchema) reportRetry('schema');
      throw error;
    }
  }

  private async send(writing: boolean): Promise<void> {
    const { context, root, cluster } = this;
    if (this.outdated) throw new StaleSchema();
    const [firstRead = this.reads[0]?.slot] = this.counts.keys();
    const home = root.home?.slot ?? firstRead;
    if (home === undefined) return;
    const changes: Change[] = [];
    for (const record of this.records) {
      const { layout, id, before } = record;
      if (cluster && layout.shardOf(id).slot !== home) continue;
      const { current, ttl } = root.peek(record);
      const written = writing && current !== before;
      changes.push({
        layout,
        id,
        before,
        after: written ? (current?.row ?? null) : undefined,
        ttl,
      });
    }
    const writes = writing ? root.writes : [];
    const extend = ({ plan, entries }: Draft) => {
      for (const { slot, guard } of this.reads) if (!cluster || slot === home) guard(plan);
      const commands = plan.commands.length;
      for (const held of writes) held.write?.(plan);
      // A full Redis can still check reads, and delete.
      plan.frees = plan.commands.length === 0 || (plan.frees && plan.commands.length === commands);
      for (const held of writes) held.announce?.(plan);
      const { maxTransactionIndexEntries: maxEntries, maxTransactionBytes } = context.policy;
      if (entries + this.misses.size > maxEntries) {
        throw overLimit(`${maxEntries} index entries`, 'maxTransactionIndexEntries');
      }
      if (plan.bytes > maxTransactionBytes) {
        throw overLimit(`${maxTransactionBytes} bytes`, 'maxTransactionBytes');
      }
    };
    await commitChanges(context, home, changes, { anywhere: !cluster, extend });
  }
}

function overLimit(amount: string, setting: string): LimitError {
  return new LimitError(
    `A transaction has over ${amount}; split it, move calls into store.outsideTransaction(), or raise policy.${setting}.`,
  );
}
