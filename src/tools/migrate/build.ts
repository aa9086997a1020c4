/** Fills new indexes while writers run. They keep them from the moment that the schema has them. */
import { LimitError } from '../../common/errors';
import { readAt, removeAt, writeAt } from '../../engine/commit/location';
import { plainRead } from '../../engine/read/reader';
import { justAfter } from '../../indexes/btree/cursor';
import { ID_INDEX } from '../../indexes/kinds/id';
import type { IndexKind } from '../../indexes/kinds/index-kind';
import { sweepRecord } from '../../records/expiry/sweep-record';
import { countIds, readIds } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import type { Row, Stored } from '../../schema/codec/types';
import { backfill } from '../check/backfill';
import { DAMAGED, loadEach, type Damaged } from '../check/probe';
import type { Journal } from './journal';
import { UNREADABLE } from './rewriter';

/** Those of some indexes that have room for a record. It is reported to the others. */
export function fitting(
  layout: Layout,
  indexes: readonly IndexKind[],
  id: string,
  row: Row,
  journal: Journal,
): IndexKind[] {
  const { maxIndexEntries } = layout.context.policy;
  const entries = (index: IndexKind) =>
    index.many
      ? Math.max(index.members({ row, stamp: '' }, '').length, index.claims(row).length)
      : 1;
  const total = layout.indexes.reduce((sum, index) => sum + entries(index), 0);
  return indexes.filter((index) => {
    try {
      index.checkLimit(row);
      if (total <= maxIndexEntries) return true;
      const message = `The record would have over ${maxIndexEntries} index entries; shorten its arrays or raise policy.maxIndexEntries.`;
      journal.invalid(layout, id, message, index.name);
    } catch (error) {
      if (!(error instanceof LimitError)) throw error;
      journal.invalid(layout, id, error.message, index.name);
    }
    return false;
  });
}

/** Where a partition notes its epoch and the last id up to which a build has found nothing wrong. */
const bookmarkOf = ({ keys }: Partition) => ({ key: keys.buildProgress });

async function readBookmark(partition: Partition, head: string): Promise<string | undefined> {
  const [text] = await partition.reader.text([plainRead(readAt(bookmarkOf(partition)))]);
  return typeof text === 'string' && text.startsWith(head) ? text.slice(head.length) : undefined;
}

export async function clearBookmarks({ partitions }: Layout): Promise<void> {
  const clear = (partition: Partition) =>
    partition.commit((plan) => plan.run(removeAt(bookmarkOf(partition))));
  await Promise.all(partitions.all.map(clear));
}

/** Enters every record in the indexes that are being built, or in `only` some of them. */
export async function buildIndexes(
  layout: Layout,
  journal: Journal,
  only?: readonly string[],
): Promise<void> {
  const building = layout.indexes.filter((index) => index.state === 'building');
  const indexes = building.filter(({ name }) => only?.includes(name) ?? true);
  // A build of all the indexes must not resume from the bookmark of a build of some.
  const subset = indexes.length < building.length ? indexes.map(({ name }) => name) : [];
  const head = `${[layout.epoch, ...subset].join(':')} `;
  const enter = async (id: string, stored: Stored | null | Damaged) => {
    if (!stored) return void (layout.schema.buckets || (await sweepRecord(layout, id)));
    if (stored === DAMAGED) {
      for (const { name } of indexes) journal.invalid(layout, id, UNREADABLE, name);
      return;
    }
    const names = fitting(layout, indexes, id, stored.row, journal).map(({ name }) => name);
    for (const { index, owner } of await backfill(layout, id, stored, names)) {
      journal.duplicate(layout, id, index, owner);
    }
  };
  const total = await countIds(layout);
  let done = 0;
  for (const partition of layout.partitions.all) {
    const after = await readBookmark(partition, head);
    if (after !== undefined && total !== undefined) {
      done += await partition.tree(ID_INDEX).count([{ min: '', max: justAfter(after) }]);
    }
    for await (const ids of readIds(layout, partition, after)) {
      const records = await loadEach(layout, ids);
      await Promise.all(ids.map((id, i) => enter(id, records[i])));
      if (journal.clean) {
        const mark = writeAt(bookmarkOf(partition), head + layout.idPart(ids.at(-1)!));
        await partition.commit((plan) => plan.run(mark));
      }
      journal.tell('build', (done += ids.length), total);
    }
    await partition.flush();
  }
}
