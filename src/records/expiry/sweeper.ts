import { oncePerTick } from '../../common/tick-batcher';
import { clearTimeout, setTimeout } from '../../common/timers';
import { Plan } from '../../engine/commit/plan';
import { TreeCursor } from '../../indexes/btree/cursor';
import { DEADLINE_INDEX, dueBy } from '../../indexes/kinds/deadline';
import { idOfMember } from '../../indexes/member';
import { underLayout, type Layout, type LayoutSource } from '../layout';
import type { Partition } from '../partition';
import { Backpressure } from './backpressure';
import { sweepRecord } from './sweep-record';

/** Records in one step of a sweep. */
const STEP = 256;
const INTERVAL_MS = 500;

/** The partitions in which some record has a deadline. */
async function expiringPartitions({ format, partitions: { all } }: Layout): Promise<Partition[]> {
  if (!format.supportsTtl) return [];
  const expiring = await Promise.all(all.map((partition) => partition.readExpiring()));
  return all.filter((_, i) => expiring[i]);
}

/** Takes expired records out of an entity's indexes, in the background and before a count. */
export class Sweeper {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private stopped = false;
  /** Whether a deadline was met since the last sweep started. */
  private wanted = false;
  private readonly backpressure = new Backpressure();
  /** The step that is running in each partition. */
  private readonly steps = new Map<Partition, Promise<void>>();

  constructor(private readonly source: Required<LayoutSource>) {}

  /** Whether any record has a deadline. Its reads go out before any that the caller sends next. */
  anyExpiring(layout: Layout): Promise<boolean> {
    const { all } = layout.partitions;
    if (all.length === 1 && layout.format.supportsTtl) return all[0].readExpiring();
    return expiringPartitions(layout).then((partitions) => partitions.length > 0);
  }

  /**
   * Sweeps what is due, and says whether the indexes then hold only live records. An evicted one
   * stays in them until its deadline.
   */
  readonly catchUp = oncePerTick(() =>
    underLayout(this.source, async (layout) => {
      const [expiring, evicts] = await Promise.all([
        this.sweepDue(layout),
        layout.context.eviction.possible(),
      ]);
      return !(expiring && evicts);
    }),
  );

  /** Called for each record that is given a deadline. It holds the writer up if sweeps lag. */
  pace(): Promise<void> | undefined {
    return this.running && this.backpressure.admit();
  }

  /** Has a sweep run soon. */
  schedule(): void {
    this.wanted = true;
    if (this.timer || this.stopped) return;
    // Processes that sweep at different moments rarely do each other's work.
    this.timer = setTimeout(() => this.sweep(), INTERVAL_MS * (0.5 + Math.random())).unref();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private sweep(): void {
    this.wanted = false;
    this.running = underLayout(this.source, async (layout) => void (await this.sweepDue(layout)))
      // No caller waits for a background sweep, so one that fails is simply tried again.
      .catch(() => void (this.wanted = true))
      .finally(() => {
        this.running = this.timer = undefined;
        this.backpressure.reset();
        if (this.wanted) this.schedule();
      });
  }

  /** Sweeps all that had expired when it was called. Says whether any record has a deadline. */
  private async sweepDue(layout: Layout): Promise<boolean> {
    const partitions = await expiringPartitions(layout);
    await Promise.all(partitions.map((partition) => this.sweepPartition(layout, partition)));
    return partitions.length > 0;
  }

  private async sweepPartition(layout: Layout, partition: Partition): Promise<void> {
    const ranges = [dueBy(await partition.readTime())];
    const start = () => new TreeCursor(partition.tree(DEADLINE_INDEX), ranges);
    for (let cursor = start(); !this.stopped;) {
      const due = await cursor.take(STEP);
      if (due.length === 0) return;
      // Another caller may be sweeping these very records. Once it is done, look again.
      const running = this.steps.get(partition);
      await (running ?? this.step(layout, partition, due));
      if (running) cursor = start();
    }
  }

  private step(layout: Layout, partition: Partition, due: string[]): Promise<void> {
    let swept = 0;
    const sweeps = due.map(async (member) => {
      const id = idOfMember(layout.idType, member);
      const found = await sweepRecord(layout, id);
      if (found === 'none') await dropMember(partition, id, member);
      if (found === 'swept') swept++;
    });
    const step = Promise.all(sweeps)
      .then(() => this.backpressure.progress(swept, due.length - swept))
      .finally(() => this.steps.delete(partition));
    this.steps.set(partition, step);
    return step;
  }
}

/** Removes a member that has no note: another process swept it just now, or the note was lost. */
async function dropMember(partition: Partition, id: string, member: string): Promise<void> {
  const plan = new Plan(partition.hashtag).expectOnce(partition.epochGuard).markFreeing();
  plan.expectAbsent(partition.keys.note(id)).locks.push(partition.locate(id).key);
  partition.tree(DEADLINE_INDEX).change(plan, member, -1);
  await partition.committer.tryCommit(plan);
}
