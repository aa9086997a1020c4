import { AsyncResource } from 'node:async_hooks';
import type { Row, Stored } from '../../schema/codec/types';
import type { Plan } from '../../engine/commit/plan';
import { reportRetry } from '../../common/tracing';
import { ConflictError, UniqueViolationError } from '../../common/errors';
import { appendEvents, type Step } from '../../records/write/events';
import { backoff } from '../../common/retry';
import { Pending } from '../../common/pending';
import type { Reference } from '../relations/reference';
import { expectParents, isChild, type Rules } from '../relations/rules';
import type { Layout } from '../../records/layout';
import { isUndelivered, overdue } from '../../common/connection-failure';
import { StaleRecord, StaleSchema } from '../../engine/stale';
import type { Table } from '../../records/table';
import { monotonicNow } from '../../common/timers';
import { commitChanges } from '../../records/write/commit';
import { withKeptFields, type Decision, type Mutation, type Seen, type Written } from './mutation';
import type { Sweeper } from '../../records/expiry/sweeper';
import { TURN_MS, timed } from './turn';

class Job extends Pending<Mutation, Written> {
  /** It failed in company, so it gets a write of its own. */
  alone = false;
  /** When it joined the line, if it had to wait. */
  since = 0;
  /** Why its write failed. */
  failure: unknown;
  /** Its caller's async context, if it had to wait. The line is served in the first caller's. */
  caller: AsyncResource | undefined;

  /** Runs something that may call its user's code. */
  asCaller<R>(run: () => R): R {
    return this.caller ? this.caller.runInAsyncScope(run) : run();
  }
}

/** The most mutations that share one write. */
const MAX_COMBINED = 512;
/** One turn in this many reads the record first, which leaves other processes a gap to write in. */
const FAIR_TURNS = 4;

class NotCombinable extends Error {}

/** A delete met a schema under which the record may have children, so it needs a transaction. */
export class BecameParent extends Error {}

/**
 * Applies mutations, each to the latest state of its record. Those for one record wait in line, so
 * that a process never conflicts with itself; what keeps them safe is the guard on each write.
 */
export class RecordWriter {
  private readonly lines = new Map<string, Job[]>();

  constructor(
    private readonly table: Table,
    private readonly sweeper: Sweeper,
    private readonly rules: Rules,
    /** Whether hooks look at the records that are deleted. */
    private readonly hooked: boolean,
  ) {}

  mutate(id: string, mutation: Mutation): Promise<Written> {
    return new Promise((resolve, reject) => {
      const job = new Job(mutation, resolve, reject);
      const line = this.lines.get(id);
      if (!line) return void this.serve(id, job);
      job.since = monotonicNow();
      job.caller = new AsyncResource('KeywrightWrite');
      line.push(job);
    });
  }

  private async serve(id: string, first: Job): Promise<void> {
    const waiting: Job[] = [];
    this.lines.set(id, waiting);
    let seen = await this.turn(id, first, undefined);
    for (let turn = 1, ahead = first; waiting.length > 0;) {
      const jobs = waiting.splice(0);
      for (let next = 0; next < jobs.length; turn++) {
        const refusal = overdue(ahead.failure, jobs[next].since, this.table.context.policy.timeout);
        if (refusal) {
          jobs[next++].reject(refusal);
          continue;
        }
        ahead = jobs[next];
        if (turn % FAIR_TURNS === 0) seen = undefined;
        const count = combinableRun(jobs, next);
        if (count === 1) seen = await ahead.asCaller(() => this.turn(id, ahead, seen));
        else {
          const group = jobs.slice(next, next + count);
          seen = await this.combine(id, group, seen);
          if (group[0].alone) continue;
        }
        next += count;
      }
    }
    this.lines.delete(id);
  }

  /** Runs one job. It resolves when the next may start, with the record if that is known. */
  private turn(id: string, job: Job, seen: Seen | undefined): Promise<Seen | undefined> {
    return new Promise((endTurn) => {
      this.perform(id, job.item, seen ?? job.item.guess, endTurn).then(
        (written) => {
          endTurn({ layout: written.layout, stored: written.after });
          job.resolve(written);
        },
        (error) => {
          job.failure = error;
          endTurn(undefined);
          job.reject(error);
        },
      );
    });
  }

  /** Applies several jobs in one write, or marks them to go alone if that is refused. */
  private async combine(id: string, jobs: Job[], seen: Seen | undefined) {
    let outcomes: (Written | { error: unknown })[] = [];
    const decide = (before: Stored | null, layout: Layout): Decision => {
      let current = before;
      outcomes = jobs.map((job) => {
        try {
          const from = current;
          const row = job.asCaller(() => job.item.decide(from, layout)) as Decision;
          if (row) current = { row: withKeptFields(layout, from, row), stamp: '' };
          return { layout, before: from, after: current };
        } catch (error) {
          return { error };
        }
      });
      // A later step could hide that an earlier one took a value which is in use.
      const unique = layout.indexes.filter((index) => index.schema.unique);
      for (const step of outcomes) {
        if ('error' in step || !step.before || !step.after) continue;
        const [from, to] = [step.before.row, step.after.row];
        if (unique.some((index) => !index.unchanged(from, to))) throw new NotCombinable();
      }
      return current === before ? undefined : current?.row;
    };
    const steps = () =>
      outcomes.flatMap((one) =>
        'error' in one ? [] : { before: one.before?.row, after: one.after?.row },
      );
    try {
      const { layout, after } = await this.perform(id, { decide }, seen, undefined, steps);
      jobs.forEach((job, i) => {
        const outcome = outcomes[i];
        if ('error' in outcome) job.reject(outcome.error);
        else job.resolve(outcome);
      });
      return { layout, stored: after };
    } catch (error) {
      const final = isUndelivered(error) || error instanceof ConflictError;
      for (const job of jobs) {
        if (final) job.reject((job.failure = error));
        else job.alone = true;
      }
      return undefined;
    }
  }

  /** Without `endTurn`, the mutation stands for several `steps` and has set the kept fields itself. */
  private async perform(
    id: string,
    mutation: Mutation,
    guess: Seen | undefined,
    endTurn: ((seen: undefined) => void) | undefined,
    steps?: () => Step[],
  ): Promise<Written> {
    const { table } = this;
    const { context } = table;
    const pause = typeof mutation.ttl === 'number' ? this.sweeper.pace() : undefined;
    if (pause) await pause;
    for (let attempt = 1, known = guess; ; attempt++) {
      const { layout } = table;
      try {
        if (layout.schema.referencedBy) {
          if (mutation.removes) throw new BecameParent();
          if (typeof mutation.ttl === 'number') await this.rules.assertMayExpire(table);
        }
        const needsParents = !mutation.removes && isChild(table, layout);
        const parents = needsParents ? await this.rules.toParents(table, layout) : undefined;
        const guessed = known?.layout === layout;
        const before = guessed
          ? known!.stored
          : (await layout.load([id], this.fieldsFor(mutation, layout)))[0];
        known = undefined;
        let decision: Decision;
        try {
          const decided = mutation.decide(before, layout);
          decision =
            decided instanceof Promise
              ? await timed(decided, TURN_MS, () => endTurn?.(undefined))
              : decided;
          if (decision || (decision === null && before)) {
            const after = decision && endTurn ? withKeptFields(layout, before, decision) : decision;
            const accompany = this.accompaniment(layout, id, before, after, parents, steps);
            const change = { layout, id, before, guessed, after, ttl: mutation.ttl, accompany };
            const { records } = await commitChanges(context, layout.shardOf(id).slot, [change]);
            return { layout, before, after: records[0] };
          }
        } catch (error) {
          // A claim in another partition is met before the guard on the record is.
          const early = layout.shards.length > 1 && error instanceof UniqueViolationError;
          if (guessed && (decision === undefined || early)) await confirm(layout, id, before);
          throw error;
        }
        if (guessed) await confirm(layout, id, before);
        return { layout, before, after: before };
      } catch (error) {
        if (error instanceof StaleSchema) await table.refresh(layout);
        else if (!(error instanceof StaleRecord)) throw error;
        if (attempt > context.policy.maxAttempts - (guess ? 0 : 1)) throw contended(layout, id);
        reportRetry(error instanceof StaleSchema ? 'schema' : 'record', layout.schema.name);
        if (attempt > 2) await backoff(attempt - 2);
      }
    }
  }

  /** The top-level fields that a mutation needs; undefined for all. */
  private fieldsFor(mutation: Mutation, { schema, indexes }: Layout): number[] | undefined {
    if (!mutation.blind || this.hooked || schema.events) return undefined;
    const positions = new Set<number>();
    for (const { paths } of indexes) for (const path of paths) positions.add(path.positions[0]);
    return [...positions];
  }

  /** The events and guards of a write, if its entity has any. */
  private accompaniment(
    layout: Layout,
    id: string,
    before: Stored | null,
    after: Row | null,
    parents: readonly Reference[] | undefined,
    combined: (() => Step[]) | undefined,
  ) {
    if ((!layout.schema.events && !parents) || after === before?.row) return undefined;
    const steps = combined?.() ?? [{ before: before?.row, after: after ?? undefined }];
    return (plan: Plan) => {
      if (parents) expectParents(plan, parents, id, steps);
      appendEvents(plan, layout, id, steps);
    };
  }
}

/** How many jobs, from `start`, can share a write. */
function combinableRun(jobs: readonly Job[], start: number): number {
  const end = Math.min(jobs.length, start + MAX_COMBINED);
  let next = start;
  while (next < end && jobs[next].item.combinable && !jobs[next].alone) next++;
  return Math.max(next - start, 1);
}

/** A result that no guarded write backs may not rest on a guess. */
async function confirm(layout: Layout, id: string, guessed: Stored | null): Promise<void> {
  const [stored] = await layout.load([id], []);
  if (stored?.stamp !== guessed?.stamp) throw new StaleRecord();
}

function contended(layout: Layout, id: string): ConflictError {
  const entity = layout.schema.name;
  return new ConflictError(
    `Other writers kept changing a record of ${entity}; try again, or raise policy.maxAttempts.`,
    { entity, id: layout.idValue(id) },
  );
}
