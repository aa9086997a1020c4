import { remedy } from '../commit/committer';
import { millisecondsOf } from '../commit/server-clock';
import { END, PAST_END, idOfMember } from '../indexes/member';
import { WHOLE } from '../indexes/ordered-index';
import { NO_ARGS, ReadKind } from '../read/reader';
import type { Layout } from '../table/layout';
import { DEADLINE_INDEX, type Shard } from '../table/shard';
import type { Table } from '../table/table';
import { sweepRecord } from './commit-changes';
import { Draft } from './draft';
import { deadlineMember } from './plan-change';

/** Records in one step of a sweep. */
const STEP = 256;
const INTERVAL_MS = 500;
/** How many more records writers may add than a running sweep has paid for, before they wait. */
const MAX_DEBT = 4 * STEP;
/** What removing a record pays for. Writers run free between sweeps, so at 1 the backlog grows. */
const CREDIT = 1 / 2;
/** What a record pays for if this process did not remove it, so that no writer stands still. */
const MIN_CREDIT = 1 / 64;

function shared(shard: Shard, name: string, kind: 0 | 3, key: string): Promise<unknown[]> {
  return shard.reader.sharedText(name, () => [{ name, keys: [key], args: NO_ARGS, kind }]);
}

/** Takes expired records out of an entity's indexes, in the background and before a count. */
export class Sweeper {
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private stopped = false;
  /** Whether a deadline was met since the last sweep started. */
  private wanted = false;
  private debt = 0;
  private creditors: (() => void)[] = [];
  private readonly draining = new Map<Shard, Promise<void>>();

  constructor(private readonly table: Table) {
    table.onExpiring = () => this.schedule();
  }

  /** Whether any record has a deadline. Its reads go out before any that the caller sends next. */
  async anyExpiring(layout: Layout): Promise<boolean> {
    if (layout.schema.buckets) return false;
    const roots = layout.shards.map((shard) =>
      shared(shard, 'EXISTS', ReadKind.plain, shard.keys.index(DEADLINE_INDEX)),
    );
    const found = await Promise.all(roots);
    const expiring = layout.shards.filter((_, i) => found[i][0]);
    for (const shard of expiring) shard.markExpiring();
    return expiring.length > 0;
  }

  /** Sweeps all that had expired when it was called. */
  async drain(layout: Layout): Promise<void> {
    const shards = layout.shards.filter((shard) => shard.expiring);
    await Promise.all(shards.map((shard) => this.drainShard(layout, shard)));
  }

  /** Called for each record that is given a deadline. It holds the writer up if sweeps lag. */
  pace(): Promise<void> | undefined {
    if (!this.running || ++this.debt <= MAX_DEBT) return undefined;
    return new Promise((resolve) => this.creditors.push(resolve));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private schedule(): void {
    this.wanted = true;
    if (this.timer || this.stopped) return;
    // Processes that sweep at different moments rarely do each other's work.
    this.timer = setTimeout(() => this.sweep(), INTERVAL_MS * (0.5 + Math.random())).unref();
  }

  private sweep(): void {
    this.wanted = false;
    this.running = this.table
      .attempt(async (layout) => {
        await this.anyExpiring(layout);
        await this.drain(layout);
      })
      // Nobody waits for it, and nothing is wrong until it has run: it is simply tried again.
      .catch(() => void (this.wanted = true))
      .finally(() => {
        this.running = this.timer = undefined;
        this.repay(this.debt);
        if (this.wanted) this.schedule();
      });
  }

  private repay(records: number): void {
    this.debt = Math.max(this.debt - records, 0);
    if (this.debt <= MAX_DEBT) for (const resume of this.creditors.splice(0)) resume();
  }

  private async drainShard(layout: Layout, shard: Shard): Promise<void> {
    const [time] = await shared(shard, 'TIME', ReadKind.keyless, shard.keys.epoch);
    const max = deadlineMember(millisecondsOf(time), '').replace(END, PAST_END);
    const deadlines = shard.index(DEADLINE_INDEX);
    for (let min = WHOLE.min; !this.stopped;) {
      const due = await deadlines.read([{ min, max }], false, STEP);
      if (due.length === 0) return;
      const step = this.draining.get(shard);
      if (step) {
        await step; // another caller is sweeping these very records
        continue;
      }
      await this.step(layout, shard, due);
      if (due.length < STEP) return;
      min = due[STEP - 1] + END;
    }
  }

  private async step(layout: Layout, shard: Shard, due: string[]): Promise<void> {
    const sweeps = due.map(async (member) => {
      const id = idOfMember(layout.idType, member);
      const found = await sweepRecord(layout, id);
      if (found === 'none') await dropEntry(shard, id, member);
      return found === 'swept' ? CREDIT : MIN_CREDIT;
    });
    const step = Promise.all(sweeps)
      .then((credits) => this.repay(credits.reduce((sum, credit) => sum + credit)))
      .finally(() => this.draining.delete(shard));
    this.draining.set(shard, step);
    await step;
  }
}

/** Removes an entry that has no note: another process swept it just now, or the note was lost. */
async function dropEntry(shard: Shard, id: string, member: string): Promise<void> {
  const draft = new Draft(shard.slot, false);
  draft.enter(shard);
  draft.plan.expectAbsent(shard.keys.note(id)).locks.push(shard.keys.record(id).key);
  draft.plan.frees = true;
  draft.index(shard.index(DEADLINE_INDEX), member, -1);
  await remedy((await shard.committer.commit(draft.plan)).refusals);
}
