import { millisecondsOf } from '../../engine/commit/server-clock';
import { END, PAST_END, idOfMember } from '../../indexes/member';
import { WHOLE } from '../../indexes/btree/btree';
import { NO_ARGS, ReadKind } from '../../engine/read/reader';
import { perTick } from '../../common/tick-batcher';
import type { Layout } from '../layout';
import { DEADLINE_INDEX, type Shard } from '../partition';
import type { Table } from '../table';
import { clearTimeout, setTimeout } from '../../common/timers';
import { sweepRecord } from '../write/commit';
import { Draft } from '../write/draft';
import { deadlineMember } from '../write/plan-change';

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

/** The partitions in which some record has a deadline. */
async function expiringShards({ schema, shards }: Layout): Promise<Shard[]> {
  if (schema.buckets) return [];
  const roots = shards.map((shard) => shared(shard, 'EXISTS', ReadKind.plain, shard.deadlinesKey));
  const found = roots.length === 1 ? [await roots[0]] : await Promise.all(roots);
  return shards.filter((shard, i) => {
    if (found[i][0]) shard.markExpiring();
    else shard.expiring = false;
    return shard.expiring;
  });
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
  anyExpiring(layout: Layout): Promise<boolean> {
    return expiringShards(layout).then((shards) => shards.length > 0);
  }

  /**
   * Sweeps what is due, and says whether the indexes then hold only live records. An evicted one
   * stays in them until its deadline.
   */
  readonly catchUp = perTick(() =>
    this.table.attempt(async (layout) => {
      const [expiring, evicts] = await Promise.all([
        this.sweepDue(layout),
        layout.context.eviction.possible(),
      ]);
      return !(expiring && evicts);
    }),
  );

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
      .attempt(async (layout) => void (await this.sweepDue(layout)))
      // Nobody waits for it, and nothing is wrong until it has run: it is simply tried again.
      .catch(() => void (this.wanted = true))
      .finally(() => {
        this.running = this.timer = undefined;
        this.repay(this.debt);
        if (this.wanted) this.schedule();
      });
  }

  /** Sweeps all that had expired when it was called. Says whether any record has a deadline. */
  private async sweepDue(layout: Layout): Promise<boolean> {
    const shards = await expiringShards(layout);
    await Promise.all(shards.map((shard) => this.drainShard(layout, shard)));
    return shards.length > 0;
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
  await shard.committer.apply(draft.plan);
}
