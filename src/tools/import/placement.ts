/** Stores records that come from outside as they are: with their own version, dates and deadline. */
import { settleBounded } from '../../common/concurrency';
import {
  ConnectionError,
  KeywrightError,
  SchemaError,
  UnknownOutcomeError,
  ValidationError,
} from '../../common/errors';
import type { Operand } from '../../engine/commit/call';
import { recordTtl } from '../../records/expiry/ttl';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { appendEvents } from '../../records/write/events';
import { commitChange } from '../../records/write/plan-change';
import { modifyRecord } from '../../records/write/read-modify-write';
import type { Row, Stored } from '../../schema/codec/types';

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
  await Promise.all(
    layout.partitions.all.map(({ hashtag }) => context.committer.syncClock(hashtag)),
  );
}

/** Stores a record unless its id is in use and `overwrite` is off. Then it gives the holder. */
export async function place(
  table: Table,
  layout: Layout,
  { id, row, expires, extra }: Placement,
  overwrite = false,
): Promise<'stored' | 'expired' | Stored> {
  const { context } = table;
  const { hashtag } = layout.partitions.of(id);
  const left = () => expires! - context.committer.now(hashtag);
  if (expires !== null && left() <= 0) return 'expired';
  if (expires !== null && layout.schema.buckets) {
    throw new ValidationError(
      `It has a deadline, and ${layout.schema.name} packs records in buckets, which take none.`,
    );
  }
  if (expires !== null) recordTtl(table, left() / 1000);
  const deadline = expires === null ? { ttl: null } : { expiresAt: expires };
  return modifyRecord(layout, id, null, async (before) => {
    if (before && !overwrite) return before;
    const change = { layout, id, before, after: row, foreignFields: extra, ...deadline };
    await commitChange(change, (plan) =>
      appendEvents(plan, layout, id, [{ before: before?.row, after: row }]),
    );
    return 'stored';
  });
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
  const outcomes = await settleBounded(items, async (item) => {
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
