/** A dry run: finds the records that would stand in a migration's way, and writes nothing. */
import { Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { hashText } from '../../engine/keys/hash';
import type { IndexKind } from '../../indexes/kinds/index-kind';
import { newStamp } from '../../indexes/stamp';
import type { StoredEntry } from '../../records/catalog/catalog';
import { countIds, readAllIds } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { DAMAGED, loadEach } from '../check/probe';
import { fitting } from './build';
import { isRefusal, workingLayout } from './convert';
import type { Journal } from './journal';
import type { MigrationPlan, Rewrite } from './plan';
import { Rewriter, UNREADABLE } from './rewriter';

type Records = readonly { id: string; row: Row }[];

/** What would be written, and the indexes that would have to take it. */
interface Rehearsal {
  readonly source: Layout;
  readonly target: Layout;
  readonly indexes: readonly IndexKind[];
  read(ids: string[]): Promise<Records>;
}

function ofBuild(
  context: Context,
  entry: StoredEntry,
  plan: MigrationPlan,
  journal: Journal,
): Rehearsal {
  const layout = workingLayout(context, entry, { ...entry.schema, indexes: plan.indexes });
  const indexes = layout.indexes.filter((index) => index.state === 'building');
  const read = async (ids: string[]) =>
    (await loadEach(layout, ids)).flatMap((stored, i) => {
      if (stored !== DAMAGED) return stored ? { id: ids[i], row: stored.row } : [];
      for (const { name } of indexes) journal.invalid(layout, ids[i], UNREADABLE, name);
      return [];
    });
  return { source: layout, target: layout, indexes, read };
}

function ofRewrite(
  context: Context,
  entry: StoredEntry,
  rewrite: Rewrite,
  journal: Journal,
): Rehearsal {
  const rewriter = new Rewriter(context, entry, rewrite, journal);
  const target = workingLayout(context, entry, rewrite.target);
  const encodes = ({ id, row }: Records[number]) => {
    const partition = target.partitions.of(id);
    try {
      target.format.write(
        new Plan(partition.hashtag),
        partition.locate(id),
        undefined,
        row,
        newStamp(undefined),
      );
      return true;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      journal.invalid(target, id, error.message);
      return false;
    }
  };
  const read = async (ids: string[]) => (await rewriter.read(ids)).filter(encodes);
  return { source: rewriter.source, target, indexes: target.indexes, read };
}

/** Calls `visit` with each unique value of each record. */
async function eachValue(
  rehearsal: Rehearsal,
  journal: Journal,
  step: string,
  visit: (id: string, index: string, value: string) => void,
): Promise<void> {
  const { source, target, indexes } = rehearsal;
  const total = await countIds(source);
  let done = 0;
  for await (const ids of readAllIds(source)) {
    for (const { id, row } of await rehearsal.read(ids)) {
      for (const index of fitting(target, indexes, id, row, journal)) {
        for (const value of index.claims(row)) visit(id, index.name, `${index.name}:${value}`);
      }
    }
    journal.tell(step, (done += ids.length), total);
  }
}

export async function rehearse(
  context: Context,
  entry: StoredEntry,
  plan: MigrationPlan,
  journal: Journal,
) {
  const { rewrite } = plan;
  const rehearsal = rewrite
    ? ofRewrite(context, entry, rewrite, journal)
    : ofBuild(context, entry, plan, journal);
  if (!rewrite && rehearsal.indexes.length === 0) return;
  // With nowhere to write, it keeps a hash of each value, and compares only those whose hashes repeat.
  const hashes: number[] = [];
  await eachValue(rehearsal, journal, 'rehearse', (_id, _index, value) =>
    hashes.push(hashText(value) | 0),
  );
  const repeated = new Set(
    Int32Array.from(hashes)
      .sort()
      .filter((hash, i, all) => hash === all[i - 1]),
  );
  if (repeated.size === 0) return;
  const owners = new Map<string, string>();
  await eachValue(rehearsal, journal, 'compare', (id, index, value) => {
    if (!repeated.has(hashText(value) | 0)) return;
    const owner = owners.get(value);
    if (owner === undefined) owners.set(value, id);
    else journal.duplicate(rehearsal.target, id, index, owner);
  });
}
