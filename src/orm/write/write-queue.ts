import { AsyncResource } from 'node:async_hooks';
import { isConnectionFailure, queueTimeout } from '../../common/connection-failure';
import { ConflictError } from '../../common/errors';
import { KeyedQueue, whenSlow } from '../../common/keyed-queue';
import { Pending } from '../../common/pending';
import { monotonicNow } from '../../common/timers';
import type { Transition } from '../../records/write/events';
import type { Guess } from '../../records/write/read-modify-write';
import type { EntityRuntime } from '../session/runtime';
import { writeBlindOr } from './blind';
import { decide, isCombinable } from './decide';
import type { Decision, Mutation, Target, Written } from './mutation';
import { writeRecord, type CombinedDecision } from './record-writer';
import { MAX_HOLD_MS } from './write-mutex';

/** The most mutations that share one write. */
const MAX_COMBINED = 512;
/** One write in this many reads the record first, which leaves other processes a gap to write in. */
const REREAD_EVERY = 4;

/** A mutation in a record's queue. */
class QueuedWrite extends Pending<Mutation, Written> {
  /** A combined write failed, so this mutation is retried by itself. */
  retriesAlone = false;
  /** When it began to wait, if it had to. */
  since = 0;
  /** Why its write failed. */
  failure: unknown;
  /** Its caller's async context, if it had to wait. The queue is served in the first caller's. */
  caller: AsyncResource | undefined;

  /** Runs something that may call its user's code. */
  asCaller<R>(run: () => R): R {
    return this.caller ? this.caller.runInAsyncScope(run) : run();
  }
}

class NotCombinable extends Error {}

/**
 * Queues an entity's writes by record, so that a process does not conflict with itself, and combines
 * the patches that wait together. It only saves retries: the guard on each write makes them safe.
 */
export class WriteQueue {
  private readonly queue = new KeyedQueue<string, QueuedWrite>();

  constructor(private readonly runtime: EntityRuntime) {}

  add(id: string, mutation: Mutation): Promise<Written> {
    return new Promise((resolve, reject) => {
      const write = new QueuedWrite(mutation, resolve, reject);
      if (this.queue.enter(id, write)) return void this.serve(id, write);
      write.since = monotonicNow();
      write.caller = new AsyncResource('KeywrightWrite');
    });
  }

  /** Runs a record's writes until its queue is empty. */
  private async serve(id: string, first: QueuedWrite): Promise<void> {
    const { queue } = this;
    const cached = first.item.guess ? undefined : this.runtime.cache?.guess(id);
    let guess = await this.runAlone(id, first, cached, true);
    let ahead = first;
    for (let count = 1, next; (next = queue.next(id)); count++) {
      const group = [next];
      if (this.canCombine(next)) {
        while (group.length < MAX_COMBINED && this.canCombine(queue.peek(id))) {
          group.push(queue.next(id)!);
        }
      }
      const live = group.filter((write) => !this.timesOut(write, ahead));
      if (count % REREAD_EVERY === 0) guess = undefined;
      if (live.length > 1) {
        guess = await this.runCombined(id, live, guess);
        ahead = live[0];
        if (live.every((write) => !write.retriesAlone)) continue;
      }
      for (const write of live) {
        if (this.timesOut(write, ahead)) continue;
        guess = await write.asCaller(() => this.runAlone(id, write, guess, false));
        ahead = write;
      }
    }
  }

  private canCombine(write: QueuedWrite | undefined): boolean {
    return write !== undefined && isCombinable(write.item, this.runtime.lifecycle);
  }

  /** Rejects a write whose time is up, if the one ahead of it could not reach Redis. */
  private timesOut(write: QueuedWrite, ahead: QueuedWrite): boolean {
    const { timeout } = this.runtime.table.context.policy;
    const error = queueTimeout(ahead.failure, write.since, timeout);
    if (error) write.reject(error);
    return error !== undefined;
  }

  /**
   * Runs one write. It resolves when the next may start, with the record if that is known. Only the
   * first of a queue may be blind: those never lose, so a run of them would shut other processes out.
   */
  private runAlone(id: string, write: QueuedWrite, guess: Guess | undefined, isFirst: boolean) {
    const { runtime } = this;
    const mutation = write.item;
    return new Promise<Guess | undefined>((startNext) => {
      const decider = (target: Target) => {
        const decided = decide(mutation, target, runtime.lifecycle);
        if (!(decided instanceof Promise)) return decided;
        return whenSlow(decided, MAX_HOLD_MS, () => startNext(undefined));
      };
      const guarded = () => writeRecord(runtime, id, mutation, guess ?? mutation.guess, decider);
      (isFirst ? writeBlindOr(guarded, runtime, id, mutation) : guarded()).then(
        (written) => {
          startNext({ layout: written.layout, state: written.after });
          write.resolve(written);
        },
        (error) => {
          write.failure = error;
          startNext(undefined);
          write.reject(error);
        },
      );
    });
  }

  /** Applies several patches in one write, or marks them to go alone if that is refused. */
  private async runCombined(id: string, group: QueuedWrite[], guess: Guess | undefined) {
    let outcomes: (Written | { error: unknown })[] = [];
    const decider = ({ layout, before }: Target): CombinedDecision => {
      const steps: Transition[] = [];
      const unique = layout.indexes.filter((index) => index.unique);
      let current = before;
      outcomes = group.map((write) => {
        const from = current;
        try {
          const target = { layout, id, before: from };
          const { row } = write.asCaller(() => decide(write.item, target, undefined)) as Decision;
          current = { row: row!, stamp: '' };
        } catch (error) {
          return { error };
        }
        // A later patch could hide that this one took a value which is in use.
        if (unique.some((index) => !index.unchanged(from!, current!))) throw new NotCombinable();
        steps.push({ before: from!.row, after: current.row });
        return { layout, before: from, after: current };
      });
      return { row: current && current.row, steps };
    };
    try {
      const { layout, after } = await writeRecord(this.runtime, id, group[0].item, guess, decider);
      group.forEach((write, i) => {
        const outcome = outcomes[i];
        if ('error' in outcome) write.reject(outcome.error);
        else write.resolve(outcome);
      });
      return { layout, state: after };
    } catch (error) {
      const final = isConnectionFailure(error) || error instanceof ConflictError;
      for (const write of group) {
        if (final) write.reject((write.failure = error));
        else write.retriesAlone = true;
      }
      return undefined;
    }
  }
}
