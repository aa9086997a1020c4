import { mapBounded } from '../../common/concurrency';
import { clearTimeout, endsWithin, monotonicNow, setTimeout } from '../../common/timers';
import { DEADLINE_INDEX, deadlineOfMember } from '../../indexes/kinds/deadline';
import { underLayout, type Layout, type LayoutSource } from '../layout';
import type { Partition } from '../partition';
import { RecordSet } from '../record-set';
import { Backpressure, creditFor } from './backpressure';
import { dueSteps } from './due-steps';
import { evictionSteps } from './eviction-steps';
import { expiringPartitions, removeCursors, sweepAllMissing, sweepDueOnce } from './full-sweep';
import { sweepWhenFull } from './make-room';
import { MissingRecords } from './missing-records';
import { sweepMembers, sweepMissing } from './sweep-members';
import { SweeperGroup, type GroupMember } from './sweeper-group';

/** The usual pause between sweeps, while records are written or are due. */
const INTERVAL_MS = 500;
const MAX_SLEEP_MS = 3_600_000;
/** A sweep reads each partition, which this many writes make up for. */
const WRITES_PER_PARTITION = 32;
/** So few missing records cost a query little, and are often just concurrent deletes. */
const FEW_MISSING = 16;
/** A query that met more missing records than this is slow anyway, and waits for their sweep. */
const MANY_MISSING = 1024;
/** For how long a closing store starts new steps, and the longest that it waits for Redis. */
const CLOSING_MS = 200;
const CLOSING_TIMEOUT_MS = 1000;
/** The partitions that a closing store sweeps, however little it wrote. */
const CLOSING_PARTITIONS = 4;
/** How long a refused write waits for a sweep, and how often such writes may start a search. */
const MAKE_ROOM_MS = 100;
const FORCED_SEARCH_MS = 2000;

/** Decides when an entity's expired and evicted records are taken out of its indexes. */
export class Sweeper implements GroupMember {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  /** Whether a sweep was asked for since the last one started. */
  private wanted = false;
  /** The records that were given a deadline since the last sweep started. */
  private writes = 0;
  /** Why the running sweep may search for evicted records. */
  private reasons = { writes: 0, full: false };
  /** Whether Redis has refused a write for lack of memory since the last sweep started. */
  private full = false;
  private nextForcedSearch = 0;
  /** How many records its sweeps have removed. */
  private swept = 0;
  /** Set once it is stopped: the writes that it has yet to make up for, and the time to give up. */
  private closing: { owed: number; readonly endAt: number } | undefined;
  private readonly backpressure = new Backpressure();
  private readonly missing: MissingRecords;

  constructor(private readonly source: Required<LayoutSource>) {
    this.missing = new MissingRecords(source, () => this.outOfTime);
  }

  get entity(): string {
    return this.source.layout.schema.name;
  }

  /** Whether any record has a deadline. Its reads go out before any that the caller sends next. */
  anyExpiring(layout: Layout, among = layout.partitions.all): Promise<boolean> {
    if (among.length === 1 && layout.format.supportsTtl) return among[0].readExpiring();
    return expiringPartitions(layout, among).then((partitions) => partitions.length > 0);
  }

  /**
   * Sweeps what is due in some partitions, and says whether their indexes then hold only live records.
   * An evicted one stays in them until a search finds it.
   */
  async catchUp(layout: Layout, among: readonly Partition[]): Promise<boolean> {
    const [expiring, evicts] = await Promise.all([
      Promise.all(among.map((partition) => sweepDueOnce(layout, partition))),
      layout.context.eviction.possible(),
    ]);
    return !(expiring.includes(true) && evicts);
  }

  /** Sweeps every record that has expired or was evicted, in one tenant's partition or in all. */
  async sweepAll(tenant?: string): Promise<void> {
    await underLayout(this.source, async (layout) => {
      const expiring = await expiringPartitions(layout, new RecordSet(layout, tenant).partitions);
      await Promise.all(expiring.map((partition) => sweepAllMissing(layout, partition)));
    });
  }

  /** Called for each record that is given a deadline. It holds the writer up if sweeps lag. */
  pace(): Promise<void> | undefined {
    // A burst could fill a small server within the pause, so enough writes start a sweep at once.
    if (++this.writes >= this.backpressure.maxLead / 2 && !this.running && !this.closing) {
      const { all } = this.source.layout.partitions;
      if (this.writes >= all.length * WRITES_PER_PARTITION) this.sweep();
    }
    return this.running && this.backpressure.admit();
  }

  /** Takes the ids that a query found in an index with no record. The query awaits the result. */
  reportMissing(ids: readonly string[]): Promise<void> | undefined {
    if (ids.length < FEW_MISSING || this.closing) return undefined;
    if (!this.source.layout.format.supportsTtl) return undefined;
    this.missing.add(ids);
    return ids.length > MANY_MISSING ? this.missing.running : undefined;
  }

  schedule(): void {
    if (this.wanted || this.closing) return;
    this.wanted = true;
    if (this.group.empty) sweepWhenFull(this.source.layout.context);
    this.group.add(this);
    if (!this.running) this.sleep(0);
  }

  async makeRoom(): Promise<boolean> {
    const { swept } = this;
    this.full = true;
    if (!this.running) this.sweep();
    if (this.running) await endsWithin(this.running, MAKE_ROOM_MS);
    return this.swept > swept || this.running !== undefined;
  }

  /** Ends the sweeps. A store may not live to see its timer, so it first makes up for its writes. */
  async stop(): Promise<void> {
    if (this.closing) return;
    const owed = this.writes + this.backpressure.lead;
    this.closing = { owed, endAt: monotonicNow() + CLOSING_MS };
    clearTimeout(this.timer);
    // A table that never opened has no layout.
    if (!this.source.layout) return;
    this.group.remove(this);
    const ready = this.source.layout.context.connection.driver.state() === 'ready';
    if (owed > 0 && ready && !this.running) this.sweep();
    await endsWithin(Promise.all([this.running, this.missing.running]), CLOSING_TIMEOUT_MS);
  }

  private get group(): SweeperGroup {
    return SweeperGroup.of(this.source.layout.context);
  }

  private get outOfTime(): boolean {
    return this.closing !== undefined && monotonicNow() > this.closing.endAt;
  }

  private get halted(): boolean {
    return this.closing !== undefined && (this.closing.owed <= 0 || this.outOfTime);
  }

  private sleep(ms: number): void {
    clearTimeout(this.timer);
    // Stores that wait for the same deadline should not all wake at once.
    const pause = Math.min(ms, MAX_SLEEP_MS) + INTERVAL_MS * (0.5 + Math.random());
    this.timer = setTimeout(() => this.sweep(), pause).unref();
  }

  private sweep(): void {
    clearTimeout(this.timer);
    this.wanted = false;
    this.running = underLayout(this.source, (layout) => this.sweepPartitions(layout))
      // No caller waits for a background sweep, so one that fails is simply tried again.
      .catch(() => 0)
      .then((idleMs) => {
        this.running = undefined;
        this.backpressure.reset();
        if (this.closing) return;
        if (this.wanted || idleMs < Infinity) this.sleep(this.wanted ? 0 : idleMs);
        else this.group.remove(this);
      });
  }

  /** Gives the time until the next deadline, which is infinite if there is none. */
  private async sweepPartitions(layout: Layout): Promise<number> {
    if (!layout.format.supportsTtl) return Infinity;
    const { writes } = this;
    const forced = this.full && monotonicNow() >= this.nextForcedSearch;
    if (forced) this.nextForcedSearch = monotonicNow() + FORCED_SEARCH_MS;
    [this.writes, this.full] = [0, false];
    let { all } = layout.partitions;
    const full = forced && (await layout.context.eviction.possible());
    this.reasons = { writes: writes / all.length, full };
    if (this.closing) all = sample(all, CLOSING_PARTITIONS + writes / WRITES_PER_PARTITION);
    const waits = await mapBounded(all, (partition) => this.sweepPartition(layout, partition));
    return Math.min(...waits.map((ms) => ms ?? 0));
  }

  /** Gives the time until the partition's next deadline, or undefined if that has passed. */
  private async sweepPartition(layout: Layout, partition: Partition): Promise<number | undefined> {
    const [[first], time] = await Promise.all([
      partition.tree(DEADLINE_INDEX).walk().take(1),
      partition.readTime(),
    ]);
    const wasExpiring = partition.expiring;
    partition.expiring = first !== undefined;
    if (first === undefined) {
      if (wasExpiring) await removeCursors(partition);
      return Infinity;
    }
    const wait = deadlineOfMember(first) - time;
    if (wait <= 0) {
      await this.run(dueSteps(partition, time), (step) => sweepMembers(layout, partition, step));
    }
    if (this.halted) return undefined;
    const reasons = { ...this.reasons, evictions: await this.group.readEvictions() };
    this.backpressure.fit(reasons.evictions.smallestCap);
    await this.run(evictionSteps(partition, reasons), (step) =>
      sweepMissing(layout, partition, step),
    );
    return wait > 0 ? wait : undefined;
  }

  private async run(steps: AsyncGenerator<string[]>, sweep: (step: string[]) => Promise<number>) {
    if (this.halted) return;
    for await (const step of steps) {
      const swept = await sweep(step);
      const credit = creditFor(swept, step.length - swept);
      this.swept += swept;
      this.backpressure.progress(credit);
      if (this.closing) this.closing.owed -= credit;
      if (this.halted) return;
    }
  }
}

/** Up to `count` items in a row, from a random start. */
function sample<T>(items: readonly T[], count: number): T[] {
  const start = Math.floor(Math.random() * items.length);
  return [...items.slice(start), ...items.slice(0, start)].slice(0, count);
}
