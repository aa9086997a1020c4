/**
 * Keeps a table from storing a duplicate in a unique index that it declares and that is not built,
 * as under `migrating: true`. Its writes may still change the duplicates that block the build.
 */
import { SchemaError, UniqueViolationError } from '../../common/errors';
import { declaredName } from '../../indexes/stand-in';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import { DAMAGED, loadTolerantly } from '../tolerant-reads';
import { buildIndexes } from './build';
import { MigrationReporter } from './reporter';
import { describeBlocked, unbuiltUnique } from './unique';

/** The ids of the records that hold a unique value without its claim, by index and value. */
type Unclaimed = Map<string, string[]>;

/** The unique values of some records in the indexes that are being built, by record. */
async function valuesOf(layout: Layout, ids: readonly string[]): Promise<string[][]> {
  const indexes = layout.indexes.filter((index) => index.state === 'building');
  return (await loadTolerantly(layout, ids)).map((stored) =>
    stored && stored !== DAMAGED
      ? indexes.flatMap((index) => index.claims(stored.row).map((one) => `${index.name}:${one}`))
      : [],
  );
}

/**
 * Backfills the claims, and returns the records left without. Later writes make their own claims.
 */
async function claimAll(layout: Layout, names: readonly string[]): Promise<Unclaimed> {
  const reporter = new MigrationReporter(layout.schema.name);
  await buildIndexes(layout, reporter, names);
  if (reporter.omitted > 0) throw new SchemaError(describeBlocked(reporter.problems));
  const ids = [...new Set(reporter.problems.map(({ id }) => String(id)))];
  const unclaimed: Unclaimed = new Map();
  for (const [at, values] of (await valuesOf(layout, ids)).entries()) {
    for (const value of values) unclaimed.set(value, [...(unclaimed.get(value) ?? []), ids[at]]);
  }
  return unclaimed;
}

export function guardUnbuiltIndexes(table: Table): void {
  const passes = new WeakMap<Layout, Promise<Unclaimed>>();
  table.assertUnheld = async (index, value, layout, releaser) => {
    const names = unbuiltUnique(table.declared, layout.schema)
      .filter(({ state }) => state === 'building')
      .map(({ name }) => name);
    if (!names.includes(index.name)) return;
    let pass = passes.get(layout);
    if (!pass) {
      passes.set(layout, (pass = claimAll(layout, names)));
      pass.catch(() => passes.delete(layout));
    }
    const wanted = `${index.name}:${value}`;
    const ids = (await pass).get(wanted)?.filter((id) => id !== releaser);
    if (!ids?.length) return;
    const at = (await valuesOf(layout, ids)).findIndex((values) => values.includes(wanted));
    if (at < 0) return;
    const { name } = layout.schema;
    throw new UniqueViolationError(name, declaredName(index.name), layout.idValue(ids[at]));
  };
}
