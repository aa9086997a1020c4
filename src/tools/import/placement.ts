/** Stores records that come from outside as they are: with their own version, dates and deadline. */
import type { Row, Stored } from '../../schema/codec/types';
import { Plan, type Operand } from '../../engine/commit/plan';
import {
  ConnectionError,
  KeywrightError,
  SchemaError,
  UnknownOutcomeError,
  ValidationError,
} from '../../common/errors';
import { appendEvents } from '../../records/write/events';
import { toLifetime } from '../../records/expiry/ttl';
import { windowed } from '../../common/concurrency';
import type { Layout } from '../../records/layout';
import { StaleRecord } from '../../engine/stale';
import type { Table } from '../../records/table';
import { commitChanges } from '../../records/write/commit';

export interface Placement {
  readonly id: string;
  readonly row: Row;
  /** Milliseconds since 1970 on the server's clock, or null for no deadline. */
  readonly expires: number | null;
  /** Names and values in turn, of hash fields that the schema lacks. */
  readonly extra?: readonly Operand[];
}

const FATAL = [ConnectionError, UnknownOutcomeError, SchemaError];

/** Learns the time on the entity's servers, so that the local clock decides no deadline. */
export async function hearClocks({ layout, context }: Table): Promise<void> {
  await Promise.all(layout.shards.map(({ slot }) => context.committer.commit(new Plan(slot))));
}

/** Stores a record unless its id is in use and `overwrite` is off. Then it gives the holder. */
export async function place(
  table: Table,
  layout: Layout,
  { id, row, expires, extra }: Placement,
  overwrite = false,
): Promise<'stored' | 'expired' | Stored> {
  const { context } = table;
  const { slot, keys } = layout.shardOf(id);
  const left = () => expires! - context.committer.now(slot);
  if (expires !== null && left() <= 0) return 'expired';
  if (expires !== null && layout.schema.buckets) {
    throw new ValidationError(
      `It has a deadline, and ${layout.schema.name} packs records in buckets, which take none.`,
    );
  }
  if (expires !== null) toLifetime(table, left() / 1000);
  let before: Stored | null = null;
  const accompany = (plan: Plan) => {
    const { key } = keys.record(id);
    if (extra) plan.runEach('HSET', key, extra);
    if (expires !== null) plan.run({ name: 'PEXPIREAT', key, args: [String(expires)] });
    appendEvents(plan, layout, id, [{ before: before?.row, after: row }]);
  };
  for (;;) {
    const plain = { layout, id, before, after: row, ttl: null, accompany };
    // A plan may be made again later, and each must count from its own time.
    const change =
      expires === null
        ? plain
        : {
            ...plain,
            get ttl() {
              return Math.max(left(), 1);
            },
          };
    try {
      await commitChanges(context, slot, [change]);
      return 'stored';
    } catch (error) {
      if (!(error instanceof StaleRecord)) throw error;
    }
    [before] = await layout.load([id]);
    if (before && !overwrite) return before;
  }
}

/**
 * Runs a task for each item, many at once. It gives each one's result, or the error with which its
 * record was refused. A failure of Redis or of the schema, or an unforeseen one, ends them all.
 */
export async function eachRecord<Item, Result>(
  items: readonly Item[],
  task: (item: Item) => Promise<Result>,
): Promise<(Result | KeywrightError)[]> {
  let failure: Error | undefined;
  const outcomes = await windowed(items, async (item) => {
    try {
      if (failure) throw failure;
      return await task(item);
    } catch (error) {
      if (error instanceof KeywrightError && !FATAL.some((kind) => error instanceof kind))
        return error;
      throw (failure ??= error as Error);
    }
  });
  if (failure) throw failure;
  return outcomes.map((outcome) => (outcome as PromiseFulfilledResult<Result>).value);
}
