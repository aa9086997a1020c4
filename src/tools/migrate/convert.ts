/**
 * The phases of a conversion. Each can be stopped, run again, or run by several processes at once.
 */
import { SchemaError } from '../../common/errors';
import { readAhead } from '../../common/read-ahead';
import { sleep } from '../../common/timers';
import type { Context } from '../../engine/context';
import { stagingOf } from '../../engine/keys/entity-keys';
import type { CatalogEntry, StoredEntry } from '../../records/catalog/catalog';
import { changesKey } from '../../records/catalog/conversion';
import { EPOCH_LEASE_MS } from '../../records/epoch-lease';
import { sweepRecord } from '../../records/expiry/sweep-record';
import { countIds, readAllIds } from '../../records/ids/id-walk';
import { Layout } from '../../records/layout';
import type { EntitySchema } from '../../schema/types';
import { scanContents } from '../content-scan';
import { dataKeys, removeKeys, renameKeys } from './bulk-keys';
import { IdMap } from './id-map';
import type { MigrationReporter } from './reporter';
import type { Rewriter, Rewritten } from './rewriter';
import { Stager } from './stager';
import { retireStreams } from './streams';

/** A layout that may write during a conversion or a repair. `placement` says where its keys are. */
export function workingLayout(
  context: Context,
  entry: StoredEntry,
  schema: EntitySchema,
  placement = schema,
): Layout {
  return new Layout(context, schema, {
    ...entry,
    schema: placement,
    conversion: undefined,
    rebuilding: undefined,
  });
}

function stagingLayout(context: Context, entry: StoredEntry): Layout {
  const { target } = entry.conversion!;
  return workingLayout(context, entry, { ...target, events: false }, stagingOf(target));
}

/** The entity's layouts before a conversion and after it. */
function bothLayouts(context: Context, entry: StoredEntry): [source: Layout, target: Layout] {
  const of = (schema: EntitySchema) => workingLayout(context, entry, schema);
  return [of(entry.schema), of(entry.conversion!.target)];
}

/** Stages the new records and their indexes beside the old ones. Problems go to the reporter. */
export async function copy(
  entry: StoredEntry,
  rewriter: Rewriter,
  reporter: MigrationReporter,
): Promise<void> {
  const { source } = rewriter;
  const staging = stagingLayout(source.context, entry);
  const [unpaused] = bothLayouts(source.context, entry);
  const stager = new Stager(staging, rewriter, reporter);
  const store = (record: Rewritten) => stager.stage(record);
  /** Reads and rewrites those of some records that have no copy yet. */
  const prepare = async (ids: string[]) => {
    const left = await stager.uncopied(ids);
    const records = left.length > 0 ? await rewriter.read(left) : [];
    if (!source.schema.events || !source.format.supportsTtl) return records;
    // A record that expired before it was copied gets its event now: `clear` will remove its note.
    const copied = new Set(records.map(({ id }) => id));
    const sweep = async (id: string) => {
      const copyId = await stager.copyIdOf(id);
      await Promise.all([copyId && sweepRecord(staging, copyId), sweepRecord(unpaused, id)]);
    };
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
    reporter.progress('copy', (done += ids.length), total);
  }
  if (!reporter.clean) return;
  // The old records are about to be removed, so a scan looks for any that the id index lacks.
  done = 0;
  for await (const { records, strays, mistyped } of scanContents(
    source,
    source.format.recordKeyKind,
  )) {
    if (strays.length + mistyped.length > 0) {
      throw new SchemaError(
        `A key among the records of ${source.schema.name} holds none of them, and a conversion would remove it; move or remove the key that check() names.`,
      );
    }
    await Promise.all((await prepare(records)).map(store));
    reporter.progress('verify', (done += records.length), total);
  }
  await Promise.all(
    [...staging.partitions.all, ...unpaused.partitions.all].map((partition) => partition.flush()),
  );
}

/** Removes the old records and indexes. Gives what to store about the old event streams. */
export async function clear(
  context: Context,
  entry: StoredEntry,
  reporter: MigrationReporter,
): Promise<Partial<CatalogEntry>> {
  const [source, next] = bothLayouts(context, entry);
  // Other processes read hashes without an epoch check while their lease lasts, so wait it out.
  const leasesEnd = sleep(entry.schema.storage === 'hash' ? EPOCH_LEASE_MS + 10 : 0);
  // In a group that has the entity's own name, the staged copy looks like the claims of a unique
  // index with that name.
  const { group, name } = next.schema;
  const staged = group === name ? next.partitions.all.map(({ keys }) => keys.meta) : [];
  const isData = dataKeys(source);
  await removeKeys(
    source,
    (found) => isData(found) && !staged.some((prefix) => found.key.startsWith(prefix)),
    (done) => reporter.progress('clear', done),
  );
  await leasesEnd;
  return retireStreams(source, next);
}

/** Renames the staged keys to their final names. */
export async function install(
  context: Context,
  entry: StoredEntry,
  reporter: MigrationReporter,
): Promise<void> {
  const staging = stagingLayout(context, entry);
  const target = workingLayout(context, entry, staging.schema);
  if (changesKey(entry.schema, staging.schema)) await new IdMap(staging).remove();
  return renameKeys(staging, target, (done) => reporter.progress('install', done));
}

/** Removes the staged keys of an abandoned conversion. */
export async function discard(
  context: Context,
  entry: StoredEntry,
  reporter: MigrationReporter,
): Promise<void> {
  const staging = stagingLayout(context, entry);
  if (changesKey(entry.schema, staging.schema)) await new IdMap(staging).remove();
  return removeKeys(staging, dataKeys(staging), (done) => reporter.progress('discard', done));
}
