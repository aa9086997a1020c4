/**
 * Fills new indexes while writers run. Writers update them from the moment that they are stored.
 */
import { LimitError } from '../../common/errors';
import { readAt, removeAt, writeAt } from '../../engine/commit/location';
import { plainRead } from '../../engine/read/reader';
import { justAfter } from '../../indexes/btree/cursor';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { IndexKind } from '../../indexes/kinds/index-kind';
import type { CompiledSchema } from '../../records/compiled-schema';
import { sweepRecord } from '../../records/expiry/sweep-record';
import { countIds, readIds } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import type { Row, Stored } from '../../schema/codec/types';
import { backfill } from '../backfill';
import { DAMAGED, loadTolerantly, type Damaged } from '../tolerant-reads';
import type { MigrationReporter } from './reporter';
import { UNREADABLE } from './rewriter';

/**
 * The indexes whose limits a record is within. For each of the others it reports a problem,
 * with `id` as an id of `reported`.
 */
export function indexesThatFit(
  layout: Layout,
  indexes: readonly IndexKind[],
  id: string,
  row: Row,
  reporter: MigrationReporter,
  reported: CompiledSchema = layout,
): IndexKind[] {
  const { maxIndexEntries } = layout.context.policy;
  const entries = (index: IndexKind) =>
    index.many || (index.filter && index.paths.length > 0)
      ? Math.max(index.members({ row, stamp: '' }, '').length, index.claims(row).length)
      : Math.min(index.paths.length, 1);
  const total = layout.indexes.reduce((sum, index) => sum + entries(index), 0);
  return indexes.filter((index) => {
    try {
      index.checkLimit(row);
      if (total <= maxIndexEntries) return true;
      const message = `The record would have over ${maxIndexEntries} index entries; shorten its arrays or raise policy.maxIndexEntries.`;
      reporter.invalid(reported, id, message, index.name);
    } catch (error) {
      if (!(error instanceof LimitError)) throw error;
      reporter.invalid(reported, id, error.message, index.name);
    }
    return false;
  });
}

/**
 * A partition's checkpoint holds the epoch, and the last id up to which a build found no problem.
 */
const checkpointOf = ({ keys }: Partition) => ({ key: keys.buildProgress });

async function readCheckpoint(partition: Partition, head: string): Promise<string | undefined> {
  const [text] = await partition.reader.text([plainRead(readAt(checkpointOf(partition)))]);
  return typeof text === 'string' && text.startsWith(head) ? text.slice(head.length) : undefined;
}

export async function clearCheckpoints({ partitions }: Layout): Promise<void> {
  const clear = (partition: Partition) =>
    partition.commit((plan) => plan.run(removeAt(checkpointOf(partition))));
  await Promise.all(partitions.all.map(clear));
}

/** Adds every record to the indexes that are being built, or to those named in `only`. */
export async function buildIndexes(
  layout: Layout,
  reporter: MigrationReporter,
  only?: readonly string[],
): Promise<void> {
  const building = layout.indexes.filter((index) => index.state === 'building');
  const indexes = building.filter(({ name }) => only?.includes(name) ?? true);
  // A build of all the indexes must not resume from the checkpoint of a build of some.
  const subset = indexes.length < building.length ? indexes.map(({ name }) => name) : [];
  const head = `${[layout.epoch, ...subset].join(':')} `;
  const addRecord = async (id: string, stored: Stored | null | Damaged) => {
    if (!stored) {
      if (layout.format.supportsTtl) await sweepRecord(layout, id);
      return;
    }
    if (stored === DAMAGED) {
      for (const { name } of indexes) reporter.invalid(layout, id, UNREADABLE, name);
      return;
    }
    const names = indexesThatFit(layout, indexes, id, stored.row, reporter).map(({ name }) => name);
    for (const { index, owner } of await backfill(layout, id, stored, names)) {
      reporter.duplicate(layout, id, index, owner);
    }
  };
  const total = await countIds(layout);
  let done = 0;
  for (const partition of layout.partitions.all) {
    const after = await readCheckpoint(partition, head);
    if (after !== undefined && total !== undefined) {
      done += await partition.tree(ID_INDEX).count([{ min: '', max: justAfter(after) }]);
    }
    for await (const ids of readIds(layout, partition, after)) {
      const records = await loadTolerantly(layout, ids);
      await Promise.all(ids.map((id, i) => addRecord(id, records[i])));
      if (reporter.clean) {
        const checkpoint = writeAt(checkpointOf(partition), head + layout.idPart(ids.at(-1)!));
        await partition.commit((plan) => plan.run(checkpoint));
      }
      reporter.progress('build', (done += ids.length), total);
    }
    await partition.flush();
  }
}
