import { SchemaError } from './common/errors';
import type { Context } from './engine/context';
import type { DirectSession } from './orm/session';
import { buildUniqueIndexes, newUniqueProblems } from './tools/migrate/unique';
import { guardUnbuiltIndexes } from './tools/migrate/unique-guard';

/** Compares a store's classes with what is stored, stores their safe changes, and builds new unique indexes. */
export async function openEntities(
  context: Context,
  sessions: readonly DirectSession[],
  migrating: boolean,
): Promise<void> {
  await context.eviction.assertSafe();
  const compared = migrating ? [] : sessions.map(({ table }) => table.problems());
  const problems = (await Promise.all(compared)).flat();
  for (const { name, ttl } of sessions.map(({ table }) => table.declared)) {
    if (context.policy.strict && ttl === undefined) {
      problems.push(`The strict policy needs a deadline on ${name}; give @Entity a ttl.`);
    }
  }
  if (problems.length > 0) throw new SchemaError(problems);
  const building = migrating ? [] : sessions.map(({ table }) => table);
  const duplicates = (await Promise.all(building.map(newUniqueProblems))).flat();
  if (duplicates.length > 0) throw new SchemaError(duplicates);
  for (const { table } of sessions) guardUnbuiltIndexes(table);
  const open = (session: DirectSession) =>
    session.open().catch(async (error: unknown) => {
      // An entity that waits for a migration, or is in one, refuses each use by itself.
      const waits = error instanceof SchemaError && session.table.layout !== undefined;
      if (!waits || (!migrating && (await session.table.problems()).length > 0)) throw error;
    });
  await Promise.all(sessions.map(open));
  for (const table of building) if (table.matched) await buildUniqueIndexes(table);
}
