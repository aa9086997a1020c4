/** The phases of a conversion. Each can be stopped, run again, or run by several processes at once. */
import {
  LimitError,
  SchemaError,
  UniqueViolationError,
  ValidationError,
} from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { sleep } from '../../common/timers';
import { keyExists } from '../../engine/commit/call';
import type { Context } from '../../engine/context';
import type { StoredEntry } from '../../records/catalog/catalog';
import { stagingOf } from '../../records/catalog/conversion';
import { EPOCH_LEASE_MS } from '../../records/epoch-lease';
import { sweepRecord } from '../../records/expiry/sweep-record';
import { countIds, readAllIds } from '../../records/ids/id-walk';
import { Layout } from '../../records/layout';
import { commitChange } from '../../records/write/plan-change';
import { modifyRecord } from '../../records/write/read-modify-write';
import type { EntitySchema } from '../../schema/types';
import { takeCensus } from '../check/census';
import type { EntityKey } from '../check/entity-scan';
import { dataLevels, drain, unlink } from './drain';
import type { Journal } from './journal';
import type { Rewriter, Rewritten } from './rewriter';
import { awaitGroups, replaceStreams } from './streams';

/** A layout that may write, whatever an entry has paused. `place` says where its keys are. */
export function workingLayout(
  context: Context,
  entry: StoredEntry,
  schema: EntitySchema,
  place = schema,
): Layout {
  return new Layout(context, schema, {
    ...entry,
    schema: place,
    conversion: undefined,
    rebuilding: undefined,
  });
}

function stagingLayout(context: Context, entry: StoredEntry): Layout {
  const { target } = entry.conversion!;
  return workingLayout(context, entry, { ...target, events: false }, stagingOf(target));
}

/** The entity as it lies before a conversion, and after it. */
function bothLayouts(context: Context, entry: StoredEntry): [source: Layout, target: Layout] {
  const of = (schema: EntitySchema) => workingLayout(context, entry, schema);
  return [of(entry.schema), of(entry.conversion!.target)];
}

/** Stores a copy unless there is one. That guard is what applies a transform once to each record. */
function stage(staging: Layout, { id, row, deadline }: Rewritten): Promise<unknown> {
  const change = {
    layout: staging,
    id,
    before: null,
    after: row,
    expiresAt: deadline ?? undefined,
  };
  return modifyRecord(staging, id, null, async (copy) => copy ?? commitChange(change));
}

/** Whether an error is about one record's values, and no reason to stop looking at the others. */
export function isRefusal(error: unknown): error is Error {
  return error instanceof LimitError || error instanceof ValidationError;
}

/** Makes the new records, with their indexes, beside the old ones. What stops it is in the journal. */
export async function copy(
  entry: StoredEntry,
  rewriter: Rewriter,
  journal: Journal,
): Promise<void> {
  const { source } = rewriter;
  const staging = stagingLayout(source.context, entry);
  const [unpaused, target] = bothLayouts(source.context, entry);
  const store = (record: Rewritten) =>
    stage(staging, record).catch((error: unknown) => {
      if (error instanceof UniqueViolationError) {
        journal.duplicate(source, record.id, error.index, String(error.ownerId));
      } else if (isRefusal(error)) journal.invalid(source, record.id, error.message);
      else throw error;
    });
  /** Those of some records that have no copy yet, as their copies should be. */
  const prepare = async (ids: string[]) => {
    const copies = await staging.records.load(ids, []);
    const left = ids.filter((_, i) => !copies[i]);
    const records = left.length > 0 ? await rewriter.read(left) : [];
    if (!source.schema.events || source.schema.buckets) return records;
    // What expired before it was copied gets its event now, as its note will go with the old keys.
    const copied = new Set(records.map(({ id }) => id));
    const sweep = (id: string) =>
      Promise.all([sweepRecord(staging, id), sweepRecord(unpaused, id)]);
    await Promise.all(left.filter((id) => !copied.has(id)).map(sweep));
    return records;
  };
  async function* prepareAll() {
    for await (const ids of readAllIds(source)) yield { ids, records: await prepare(ids) };
  }
  const total = await countIds(source);
  let done = 0;
  for await (const { ids, records } of readAhead(prepareAll())) {
    await Promise.all(records.map(store));
    journal.tell('copy', (done += ids.length), total);
  }
  if (!journal.clean) return;
  // The old records are about to go, so the id index is not trusted to have listed them all.
  done = 0;
  for await (const { records, strays, mistyped } of takeCensus(
    source,
    source.schema.buckets ? 'bucket:' : 'id:',
  )) {
    if (strays.length + mistyped.length > 0) {
      throw new SchemaError(
        `A key among the records of ${source.schema.name} holds none of them, and a conversion would remove it; move or remove the key that check() names.`,
      );
    }
    await Promise.all((await prepare(records)).map(store));
    journal.tell('verify', (done += records.length), total);
  }
  await Promise.all(
    [...staging.partitions.all, ...unpaused.partitions.all].map((partition) => partition.flush()),
  );
  if (!rewriter.rewrite.drop) await awaitGroups(unpaused, target);
}

/** Removes the old records and indexes, and the streams that lie on no hashtag of the new. */
export async function clear(context: Context, entry: StoredEntry, journal: Journal): Promise<void> {
  const [source, next] = bothLayouts(context, entry);
  const leasesEnd = sleep(entry.schema.storage === 'hash' ? EPOCH_LEASE_MS + 10 : 0);
  // In a group with the entity's own name, the copy lies where a unique index of that name has claims.
  const target = next.schema;
  const spared =
    target.group === target.name
      ? [`${context.keyspace.hashtag(target.name)}${target.name}:meta:`]
      : [];
  await drain(source, dataLevels(source), unlink, (done) => journal.tell('clear', done), spared);
  await replaceStreams(source, next);
  await leasesEnd;
}

/** Gives the new keys their names. A key keeps its slot, and with RENAME its deadline. */
export function install(context: Context, entry: StoredEntry, journal: Journal): Promise<void> {
  const staging = stagingLayout(context, entry);
  const { partitions } = workingLayout(context, entry, staging.schema);
  const rename = ({ key, partition, rest }: EntityKey) => {
    const args = [{ key: partitions.all[partition.number].keys.base + rest }];
    return { name: 'RENAME', key, args, when: keyExists(key, 1) };
  };
  return drain(staging, dataLevels(staging), rename, (done) => journal.tell('install', done));
}

/** Removes a copy that was given up. */
export function discard(context: Context, entry: StoredEntry, journal: Journal): Promise<void> {
  const staging = stagingLayout(context, entry);
  return drain(staging, dataLevels(staging), unlink, (done) => journal.tell('discard', done));
}
