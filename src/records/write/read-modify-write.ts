/** The one read-modify-write loop. */
import { ConflictError } from '../../common/errors';
import { awaitRetry, internalAttempts } from '../../common/retry';
import { reportRetry } from '../../common/tracing';
import { StaleRecord, StaleSchema } from '../../engine/stale';
import type { Stored } from '../../schema/codec/types';
import type { Layout, LayoutSource } from '../layout';

/** What a record was taken to be under a layout. */
export interface Guess<State = Stored | null> {
  readonly layout: Layout;
  readonly state: State;
}

/** A write that depends on what one record is. */
export interface RecordTask<State, Result> {
  /** It stands in for the first read, if it is of the present layout. */
  readonly guess?: Guess<State> | undefined;
  /** It is a user's call: `policy.maxAttempts` bounds it, and its retries are reported. */
  readonly forUser?: boolean;
  read(layout: Layout): Promise<State>;
  /** Decides and commits. It throws `StaleRecord` if the record is no longer in that state. */
  write(layout: Layout, state: State, guessed: boolean): Promise<Result>;
}

function contended(layout: Layout, id: string): Error {
  const entity = layout.schema.name;
  return new ConflictError(
    `Other writers kept changing a record of ${entity}; try again, or raise policy.maxAttempts.`,
    { entity, id: layout.idValue(id) },
  );
}

/** Runs a task until its write meets the record as it was read. */
export async function readModifyWrite<State, Result>(
  source: LayoutSource,
  id: string,
  task: RecordTask<State, Result>,
): Promise<Result> {
  const { guess, forUser } = task;
  for (let attempt = 1; ; attempt++) {
    const { layout } = source;
    try {
      const guessed = attempt === 1 && guess?.layout === layout;
      return await task.write(layout, guessed ? guess.state : await task.read(layout), guessed);
    } catch (error) {
      if (error instanceof StaleSchema && source.refresh) await source.refresh(layout);
      else if (!(error instanceof StaleRecord)) throw error;
      const { policy, schema } = layout;
      // A wrong guess does not count as an attempt.
      const limit = (forUser ? policy.maxAttempts : internalAttempts(policy)) + (guess ? 1 : 0);
      await awaitRetry(attempt, limit, () => contended(layout, id));
      if (forUser) reportRetry(error instanceof StaleSchema ? 'schema' : 'record', schema.name);
    }
  }
}

/** As `readModifyWrite`, for a task on the whole record under one layout. */
export function modifyRecord<Result>(
  layout: Layout,
  id: string,
  guess: Stored | null,
  write: (before: Stored | null, guessed: boolean) => Promise<Result>,
): Promise<Result> {
  return readModifyWrite({ layout }, id, {
    guess: { layout, state: guess },
    read: async () => (await layout.records.load([id]))[0],
    write: (_, before, guessed) => write(before, guessed),
  });
}
