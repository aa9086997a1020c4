/** Builds a class's new unique indexes as its store opens, since they hold nothing until they are. */
import { SchemaError } from '../../common/errors';
import { StaleSchema } from '../../engine/stale';
import { ID_INDEX } from '../../indexes/kinds/id';
import { standInName } from '../../indexes/stand-in';
import { Catalog, type StoredEntry } from '../../records/catalog/catalog';
import { isPaused } from '../../records/catalog/conversion';
import { isBehind } from '../../records/catalog/schema-version';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { reconcile } from '../../schema/reconcile';
import type { EntitySchema, IndexSchema } from '../../schema/types';
import { DAMAGED, loadEach } from '../check/probe';
import { buildIndexes, clearBookmarks } from './build';
import { workingLayout } from './convert';
import { drain, indexLevels, unlink } from './drain';
import { Journal } from './journal';
import { twinOf } from './plan-indexes';
import { rehearse } from './rehearse';
import type { MigrationProblem } from './types';

/** The most problems of one kind and index that a message gives the ids of. */
const SHOWN = 20;

/** The stored unique indexes that a class relies on, and that are not ready. */
export function unbuiltUnique(declared: EntitySchema, stored: EntitySchema): IndexSchema[] {
  const hasStandIn = ({ name }: IndexSchema) =>
    stored.indexes.some((other) => other.name === standInName(name) && other.state === 'ready');
  return stored.indexes.filter(
    (index) =>
      index.unique &&
      index.state !== 'ready' &&
      twinOf(declared.indexes, index) &&
      !hasStandIn(index),
  );
}

/** One sentence for each index and kind of problem, with the ids of the records. */
export function describeBlocked(problems: readonly MigrationProblem[]): string[] {
  const groups = new Map<string, MigrationProblem[]>();
  for (const problem of problems) {
    const group = groups.get(problem.index + problem.message);
    if (group) group.push(problem);
    else groups.set(problem.index + problem.message, [problem]);
  }
  return Array.from(groups.values(), (group) => {
    const { kind, entity, index, message } = group[0];
    const ids = group
      .slice(0, SHOWN)
      .map(({ id, ownerId }) =>
        (ownerId === undefined ? [id] : [ownerId, id])
          .map((one) => JSON.stringify(one))
          .join(' and '),
      );
    if (group.length > SHOWN) ids.push('and more, which store.migrate({ dryRun: true }) lists');
    const head = `The unique index ${index} of ${entity} cannot be built`;
    return kind === 'duplicate-value'
      ? `${head}, as the records with these ids share a value: ${ids.join(', ')}; open the store with \`migrating: true\`, and change or delete one of each pair.`
      : `${head} for the records with these ids: ${ids.join(', ')}. ${message} To do so, open the store with \`migrating: true\`.`;
  });
}

/** Whether the records can be read in full now, by a class that may write them. */
function canBuild(
  declared: EntitySchema,
  { conversion, rebuilding, version }: StoredEntry,
): boolean {
  return !isPaused(conversion) && !rebuilding?.includes(ID_INDEX) && !isBehind(declared, version);
}

/** A dry run reads records at different times, so it takes a value that moved for a duplicate. */
async function stillHolds(layout: Layout, { id, ownerId, index }: MigrationProblem) {
  if (ownerId === undefined) return true;
  const codec = layout.indexes.find(({ name }) => name === index)!;
  const [own, owners] = (await loadEach(layout, [String(id), String(ownerId)])).map((stored) =>
    stored && stored !== DAMAGED ? codec.claims(stored.row) : [],
  );
  return own.some((value) => owners.includes(value));
}

/**
 * What keeps the unique indexes that a class adds from being built. It stores nothing, so that a
 * deploy that fails leaves running processes with no new constraint and no newer format.
 */
export async function newUniqueProblems({ context, declared }: Table): Promise<string[]> {
  const unique = declared.indexes.filter((index) => index.unique);
  const catalog = new Catalog(context);
  let entry = unique.length > 0 ? await catalog.read(declared.name) : undefined;
  for (; entry && canBuild(declared, entry); entry = await catalog.current(declared.name)) {
    const stored = entry.schema.indexes;
    const added = unique.filter((index) => !twinOf(stored, index));
    const { schema, problems } = reconcile(entry.schema, declared);
    if (added.length === 0 || problems.length > 0) break;
    const indexes = added.map((index) => ({ ...index, state: 'building' as const }));
    const trial = { ...entry, schema: { ...schema, indexes } };
    const journal = new Journal(declared.name);
    try {
      await rehearse(context, trial, { steps: [], drops: [], indexes }, journal);
      const layout = workingLayout(context, trial, trial.schema);
      const held = await Promise.all(journal.problems.map((one) => stillHolds(layout, one)));
      return describeBlocked(journal.problems.filter((_, at) => held[at]));
    } catch (error) {
      if (!(error instanceof StaleSchema)) throw error;
    }
  }
  return [];
}

/** Builds the unique indexes of an open table, while other processes write, or build them too. */
export function buildUniqueIndexes(table: Table): Promise<void> {
  const { declared } = table;
  return table.attempt(async (layout) => {
    const unbuilt = unbuiltUnique(declared, layout.schema);
    if (unbuilt.length === 0 || !canBuild(declared, layout.entry)) return;
    const names = unbuilt.map(({ name }) => name);
    const store = (from: Layout, state: IndexSchema['state']) => {
      const { schema } = from.entry;
      const indexes = schema.indexes.map((index) =>
        names.includes(index.name) ? { ...index, state } : index,
      );
      return table.amend(from, { schema: { ...schema, indexes } });
    };
    // Writers have not kept an index that was being dropped, so what is left of it is wrong.
    const leftovers = unbuilt.filter(({ state }) => state === 'dropping').flatMap(indexLevels);
    if (leftovers.length > 0) await drain(layout, leftovers, unlink, () => undefined);
    const building = leftovers.length > 0 ? await store(layout, 'building') : layout;
    const journal = new Journal(declared.name);
    await buildIndexes(building, journal, names);
    if (!journal.clean) throw new SchemaError(describeBlocked(journal.problems));
    await clearBookmarks(await store(building, 'ready'));
  });
}
