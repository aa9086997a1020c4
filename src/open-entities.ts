import { SchemaError } from './common/errors';
import type { Context } from './engine/context';
import type { Table } from './records/table';
import { buildUniqueIndexes, newUniqueProblems } from './tools/migrate/unique';
import { installIndexHooks } from './tools/migrate/index-hooks';
import { confirmClaims, watchClaims } from './tools/recovery/recover-claims';

/** Compares a store's classes with what is stored, stores their safe changes, and builds new unique indexes. */
export async function openEntities(
  context: Context,
  tables: readonly Table[],
  migrating: boolean,
): Promise<void> {
  await context.eviction.assertSafe();
  const compared = migrating ? [] : tables.map((table) => table.problems());
  const problems = (await Promise.all(compared)).flat();
  for (const { name, ttl } of tables.map(({ declared }) => declared)) {
    if (context.policy.strict && ttl === undefined) {
      problems.push(`The strict policy needs a deadline on ${name}; give @Entity a ttl.`);
    }
  }
  if (problems.length > 0) throw new SchemaError(problems);
  const building = migrating ? [] : tables;
  const duplicates = (await Promise.all(building.map(newUniqueProblems))).flat();
  if (duplicates.length > 0) throw new SchemaError(duplicates);
  for (const table of tables) installIndexHooks(table);
  for (const table of tables) watchClaims(table);
  await Promise.all(tables.map((table) => openTable(table, migrating)));
  await Promise.all(building.map(confirmClaims));
  for (const table of building) if (table.matched) await buildUniqueIndexes(table);
}

async function openTable(table: Table, migrating: boolean): Promise<void> {
  try {
    await table.open();
    await table.startSweeping();
  } catch (error) {
    // An entity that waits for a migration, or is in one, refuses each use by itself.
    const waits = error instanceof SchemaError && table.layout !== undefined;
    if (!waits || (!migrating && (await table.problems()).length > 0)) throw error;
  }
}
