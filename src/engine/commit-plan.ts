/** The one commit loop. */
import { ConflictError, UnknownOutcomeError } from '../common/errors';
import { awaitRetry, internalAttempts } from '../common/retry';
import type { Semaphore } from '../common/semaphore';
import { handleFailures } from './commit/committer';
import {
  Plan,
  type CommitQueueName,
  type Outcome,
  type Participant,
  type PlanContributor,
} from './commit/plan';
import type { Context } from './context';

export interface CommitOptions {
  readonly queue?: CommitQueueName;
  /** The write holds one of its permits from the first attempt to the last. */
  readonly semaphore?: Semaphore | undefined;
}

const NO_OPTIONS: CommitOptions = {};

function contended(): ConflictError {
  return new ConflictError(
    'Other writers kept changing the index pages, unique values or collections that a write needs; try again, or raise policy.maxAttempts.',
  );
}

/**
 * Makes a plan and commits it, and gives the replies. When guards fail their handlers run, and unless
 * one of those throws, the plan is made again.
 */
export async function commitPlan(
  { committer, policy }: Context,
  hashtag: string,
  contribute: PlanContributor,
  { queue, semaphore }: CommitOptions = NO_OPTIONS,
): Promise<readonly unknown[]> {
  const permit = semaphore?.acquire();
  if (permit) await permit;
  let failure: unknown;
  /** The participant of the last attempt, which tells the next one what it has learnt. */
  let previous: Participant | undefined;
  try {
    for (let attempt = 1; ; attempt++) {
      const plan = new Plan(hashtag, queue);
      contribute(plan);
      const { prerequisites, participant } = plan;
      const ready = !prerequisites && (participant?.prepare(previous) ?? true);
      if (prerequisites) await Promise.all(prerequisites.map((task) => task()));
      else previous = participant;
      // Most plans are ready at once, and are spared an await.
      if (ready === true || (await ready)) {
        let outcome: Outcome;
        try {
          outcome = await committer.commit(plan);
        } catch (error) {
          // With an unknown outcome neither answer is safe, so the next writer settles what is left.
          if (!(error instanceof UnknownOutcomeError)) await participant?.finish(false);
          throw error;
        }
        const written = outcome.failures.length === 0;
        const finishing = participant?.finish(written);
        if (finishing) await finishing;
        if (written) {
          plan.afterWrite?.forEach((task) => task());
          return outcome.replies;
        }
        await handleFailures(outcome.failures);
      }
      await awaitRetry(attempt, internalAttempts(policy), contended);
    }
  } catch (error) {
    throw (failure = error);
  } finally {
    semaphore?.release(failure);
  }
}
