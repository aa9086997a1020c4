import { AsyncResource } from 'node:async_hooks';
import { isConnectionFailure, queueTimeout } from '../../common/connection-failure';
import { ConflictError, UniqueViolationError } from '../../common/errors';
import { KeyedQueue, whenSlow } from '../../common/keyed-queue';
import { Pending } from '../../common/pending';
import { monotonicNow } from '../../common/timers';
import type { Plan } from '../../engine/commit/plan';
import { StaleRecord } from '../../engine/stale';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { appendEvents, type Transition } from '../../records/write/events';
import { commitChange } from '../../records/write/plan-change';
import { readModifyWrite, type Guess } from '../../records/write/read-modify-write';
import type { Row, Stored } from '../../schema/codec/types';
import type { Reference } from '../relations/reference';
import { expectParents, isChild, type DeleteRules } from '../relations/rules';
import { withKeptFields, type Decision, type Mutation, type Written } from './mutation';
import { MAX_HOLD_MS } from './write-mutex';

/** The most mutations that share one write. */
const MAX_COMBINED = 512;
/** One write in this many reads the record first, which leaves other processes a gap to write in. */
const REREAD_EVERY = 4;

/** A mutation in a record's queue. */
class Job extends Pending<Mutation, Written> {
  /** A combined write failed, so this mutation is retried by itself. */
  alone = false;
  /** When it began to wait, if it had to. */
  since = 0;
  /** Why its write failed. */
  failure: unknown;
  /** Its caller's async context, if it had to wait. The queue is served in the first caller's. */
  caller: AsyncResource | undefined;

  get combinable(): boolean {
    return this.item.combinable === true && !this.alone;
  }

  /** Runs something that may call its user's code. */
  asCaller<R>(run: () => R): R {
    return this.caller ? this.caller.runInAsyncScope(run) : run();
  }
}

class NotCombinable extends Error {}

/** A delete met a schema under which the record may have children, so it needs a transaction. */
export class BecameParent extends Error {}

/**
 * Applies mutations, each to the latest state of its record. Those for one record are queued, so that
 * a process never conflicts with itself; what keeps them safe is the guard on each write.
 */
export class RecordWriter {
  private readonly queue = new KeyedQueue<string, Job>();

  constructor(
    private readonly table: Table,
    private readonly rules: DeleteRules,
    /** Whether hooks look at the records that are deleted. */
    private readonly hooked: boolean,
  ) {}

  mutate(id: string, mutation: Mutation): Promise<Written> {
    return new Promise((resolve, reject) => {
      const job = new Job(mutation, resolve, reject);
      if (this.queue.enter(id, job)) return void this.serve(id, job);
      job.since = monotonicNow();
      job.caller = new AsyncResource('KeywrightWrite');
    });
  }

  /** Runs a record's jobs until its queue is empty. */
  private async serve(id: string, first: Job): Promise<void> {
    const { queue } = this;
    let guess = await this.runAlone(id, first, undefined);
    let ahead = first;
    for (let writes = 1, next; (next = queue.next(id)); writes++) {
      const jobs = [next];
      while (next.combinable && jobs.length < MAX_COMBINED && queue.peek(id)?.combinable) {
        jobs.push(queue.next(id)!);
      }
      const live = jobs.filter((job) => !this.timesOut(job, ahead));
      if (writes % REREAD_EVERY === 0) guess = undefined;
      if (live.length > 1) {
        guess = await this.runCombined(id, live, guess);
        ahead = live[0];
        if (!ahead.alone) continue;
      }
      for (const job of live) {
        if (this.timesOut(job, ahead)) continue;
        guess = await job.asCaller(() => this.runAlone(id, job, guess));
        ahead = job;
      }
    }
  }

  /** Rejects a job whose time is up, if the one ahead of it could not reach Redis. */
  private timesOut(job: Job, ahead: Job): boolean {
    const error = queueTimeout(ahead.failure, job.since, this.table.context.policy.timeout);
    if (error) job.reject(error);
    return error !== undefined;
  }

  /** Runs one job. It resolves when the next may start, with the record if that is known. */
  private runAlone(id: string, job: Job, guess: Guess | undefined): Promise<Guess | undefined> {
    return new Promise((startNext) => {
      this.perform(id, job.item, guess ?? job.item.guess, startNext).then(
        (written) => {
          startNext({ layout: written.layout, state: written.after });
          job.resolve(written);
        },
        (error) => {
          job.failure = error;
          startNext(undefined);
          job.reject(error);
        },
      );
    });
  }

  /** Applies several jobs in one write, or marks them to go alone if that is refused. */
  private async runCombined(id: string, jobs: Job[], guess: Guess | undefined) {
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
      const unique = layout.indexes.filter((index) => index.unique);
      for (const step of outcomes) {
        if ('error' in step || !step.before || !step.after) continue;
        const { before: from, after: to } = step;
        if (unique.some((index) => !index.unchanged(from, to))) throw new NotCombinable();
      }
      return current === before ? undefined : current?.row;
    };
    const steps = () =>
      outcomes.flatMap((one) =>
        'error' in one ? [] : { before: one.before?.row, after: one.after?.row },
      );
    try {
      const { layout, after } = await this.perform(id, { decide }, guess, undefined, steps);
      jobs.forEach((job, i) => {
        const outcome = outcomes[i];
        if ('error' in outcome) job.reject(outcome.error);
        else job.resolve(outcome);
      });
      return { layout, state: after };
    } catch (error) {
      const final = isConnectionFailure(error) || error instanceof ConflictError;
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
    guess: Guess | undefined,
    endTurn: ((guess: undefined) => void) | undefined,
    steps?: () => Transition[],
  ): Promise<Written> {
    const { table } = this;
    const pause = typeof mutation.ttl === 'number' ? table.sweeper.pace() : undefined;
    if (pause) await pause;
    return readModifyWrite<Stored | null, Written>(table, id, {
      guess,
      forUser: true,
      read: async (layout) =>
        (await layout.records.load([id], this.fieldsFor(mutation, layout)))[0],
      write: async (layout, before, guessed) => {
        if (layout.schema.referencedBy) {
          if (mutation.removes) throw new BecameParent();
          if (typeof mutation.ttl === 'number') await this.rules.assertMayExpire(table);
        }
        const needsParents = !mutation.removes && isChild(table, layout);
        const parents = needsParents ? await this.rules.toParents(table, layout) : undefined;
        let decision: Decision;
        try {
          const decided = mutation.decide(before, layout);
          decision =
            decided instanceof Promise
              ? await whenSlow(decided, MAX_HOLD_MS, () => endTurn?.(undefined))
              : decided;
          if (decision || (decision === null && before)) {
            const after = decision && endTurn ? withKeptFields(layout, before, decision) : decision;
            const also = this.accompaniment(layout, id, before, after, parents, steps);
            const change = { layout, id, before, guessed, after, ttl: mutation.ttl };
            return { layout, before, after: await commitChange(change, also) };
          }
        } catch (error) {
          // A claim in another partition is met before the guard on the record is.
          const early = layout.partitions.all.length > 1 && error instanceof UniqueViolationError;
          if (guessed && (decision === undefined || early)) await confirm(layout, id, before);
          throw error;
        }
        if (guessed) await confirm(layout, id, before);
        return { layout, before, after: before };
      },
    });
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
    combined: (() => Transition[]) | undefined,
  ) {
    if ((!layout.schema.events && !parents) || after === before?.row) return undefined;
    const steps = combined?.() ?? [{ before: before?.row, after: after ?? undefined }];
    return (plan: Plan) => {
      if (parents) expectParents(plan, parents, id, steps);
      appendEvents(plan, layout, id, steps);
    };
  }
}

/** A result that no guarded write backs may not rest on a guess. */
async function confirm(layout: Layout, id: string, guessed: Stored | null): Promise<void> {
  const [stored] = await layout.records.load([id], []);
  if (stored?.stamp !== guessed?.stamp) throw new StaleRecord();
}
