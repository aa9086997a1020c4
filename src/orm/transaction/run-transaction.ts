/** Runs a transaction's function until what it read still holds at its end. */
import { ConflictError } from '../../common/errors';
import { awaitRetry, internalAttempts } from '../../common/retry';
import type { Context } from '../../engine/context';
import { StaleRecord, StaleSchema } from '../../engine/stale';
import { ambientBuffer, runInside } from '../../engine/transaction/ambient';
import { TransactionBuffer } from '../../engine/transaction/buffer';
import { TransactionRun } from '../../engine/transaction/run';
import { TransactionScope } from '../../engine/transaction/scope';
import { writeMutex } from '../write/write-mutex';
import { UnitOfWork } from './unit-of-work';

type Body<R> = (buffer: TransactionBuffer) => R | Promise<R>;

/** Another call of the enclosing transaction has changed what a nested one saw. */
class StaleParent extends Error {}

/** The key on which the reruns of a transaction's nested ones queue. */
const RERUNS = Symbol('reruns');

function isStale(error: unknown): boolean {
  return error instanceof StaleRecord || error instanceof StaleSchema;
}

function contended({ policy }: Context): ConflictError {
  return new ConflictError(
    `Other writers changed what a transaction read, on each of its ${policy.maxAttempts} runs; try again, or raise policy.maxAttempts.`,
  );
}

/** Runs a function, and waits for the calls that it did not await. */
function runBody<R>(buffer: TransactionBuffer, body: Body<R>, ambient: boolean): Promise<R> {
  // The waits are inside the ambient scope, or the calls that others lead to would commit alone.
  const run = async () => {
    try {
      const result = await body(buffer);
      await buffer.calls.end();
      return result;
    } catch (error) {
      await buffer.calls.abandon();
      throw error;
    }
  };
  return ambient ? runInside(buffer, run) : run();
}

async function runOnce<R>(work: UnitOfWork, body: Body<R>, ambient: boolean): Promise<R> {
  let result: R;
  try {
    result = await runBody(work.root, body, ambient);
  } catch (error) {
    // Reads from different moments may not fit together, so its error counts only if they hold.
    await work.verify().catch((stale: unknown) => {
      if (isStale(stale)) throw stale;
    });
    throw error;
  }
  await work.commit();
  return result;
}

/** Runs every task, and then throws the first error. */
async function runAll(tasks: readonly (() => Promise<void>)[]): Promise<void> {
  const failures: unknown[] = [];
  for (const task of tasks) await task().catch((error) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

/** Runs a transaction that commits by itself. If it is `ambient`, the calls made inside it join. */
export async function runOutermost<R>(context: Context, body: Body<R>, ambient: boolean) {
  const scope = new TransactionScope();
  let lostOn: string | undefined;
  let work: UnitOfWork;
  let result: R;
  const run = () => runOnce(work, body, ambient);
  try {
    for (let attempt = 1; ; attempt++) {
      work = new TransactionRun(context, scope).companion(UnitOfWork);
      try {
        // Transactions that lost on the same record rerun one at a time, as only one could win.
        result = await (lostOn ? writeMutex(context, context).run([lostOn], run) : run());
        break;
      } catch (error) {
        work.root.abort();
        if (!isStale(error)) throw error;
        if (error instanceof StaleRecord) lostOn = error.record;
        else await work.refresh();
        await awaitRetry(attempt, context.policy.maxAttempts, () => contended(context));
      }
    }
  } finally {
    await scope.end();
  }
  if (work.root.afterCommit.length > 0) await runAll(work.root.afterCommit);
  return result;
}

async function runNestedOnce<R>(parent: TransactionBuffer, body: Body<R>, ambient: boolean) {
  const buffer = new TransactionBuffer(parent.run, parent);
  try {
    const result = await runBody(buffer, body, ambient);
    if (buffer.stale) throw new StaleParent();
    buffer.merge();
    return result;
  } catch (error) {
    buffer.abort();
    throw buffer.stale ? new StaleParent() : error;
  }
}

/** Runs a transaction as a part of another. It is ambient if its parent is. */
export async function runNested<R>(parent: TransactionBuffer, body: Body<R>): Promise<R> {
  const { context } = parent.run;
  const ambient = ambientBuffer(context) === parent;
  const run = () => runNestedOnce(parent, body, ambient);
  for (let attempt = 1; ; attempt++) {
    try {
      return await (attempt === 1 ? run() : writeMutex(parent, context).run([RERUNS], run));
    } catch (error) {
      if (!(error instanceof StaleParent)) throw error;
      await awaitRetry(attempt, internalAttempts(context.policy), () => contended(context));
    }
  }
}

/** Runs a user's transaction, as a part of the caller's if there is one. */
export function runTransaction<R>(context: Context, body: Body<R>): Promise<R> {
  const parent = ambientBuffer(context);
  return parent
    ? parent.calls.run(() => runNested(parent, body))
    : context.inFlight.run(() => runOutermost(context, body, true));
}
