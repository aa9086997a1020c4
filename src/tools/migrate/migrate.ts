import { ValidationError } from '../../common/errors';
import { ARRAY, BOOLEAN, checkOptions, FUNCTION } from '../../common/options';
import type { Table } from '../../records/table';
import { KeyChange } from './key-change';
import { Migration } from './migration';
import type { MigrateOptions, MigrationReport, Transform } from './types';

const OPTIONS = {
  drop: BOOLEAN,
  dryRun: BOOLEAN,
  abort: BOOLEAN,
  transforms: ARRAY,
  onProgress: FUNCTION,
} as const;

/** Each table's transforms, in the order of their versions. */
function sortTransforms(tables: readonly Table[], transforms: readonly Transform[]) {
  const sorted = new Map(tables.map((table) => [table, [] as Transform[]]));
  for (const transform of transforms) {
    if (
      typeof transform?.up !== 'function' ||
      !Number.isSafeInteger(transform.version) ||
      transform.version < 1
    ) {
      throw new ValidationError(
        'A transform is { entity, version, up }, with a whole version from 1 and a function up.',
      );
    }
    const { entity, version } = transform;
    const table = tables.find(
      ({ declared, model }) => entity && [declared.name, model?.target].includes(entity),
    );
    if (!table) {
      const names = tables.map(({ declared }) => declared.name).join(', ');
      throw new ValidationError(
        `The transform ${version} is for no entity of this store; name one of ${names}.`,
      );
    }
    const own = sorted.get(table)!;
    if (own.some((other) => other.version === version)) {
      throw new ValidationError(
        `${table.declared.name} has two transforms with the version ${version}; give each its own.`,
      );
    }
    own.push(transform);
  }
  for (const own of sorted.values()) own.sort((a, b) => a.version - b.version);
  return sorted;
}

/** Builds indexes and converts records until what is stored matches some open tables. */
export async function migrateTables(
  tables: readonly Table[],
  options: MigrateOptions = {},
): Promise<MigrationReport> {
  checkOptions(options, OPTIONS, { label: 'migrate' });
  const report: MigrationReport = { steps: [], problems: [] };
  const migrations = Array.from(
    sortTransforms(tables, options.transforms ?? []),
    ([table, transforms]) => new Migration(table, transforms, options),
  );
  for (const migration of migrations) await migration.assertPossible();
  const keyChange = await KeyChange.among(migrations, options);
  for (const migration of migrations) if (!keyChange?.includes(migration)) await migration.run();
  await keyChange?.run();
  for (const migration of migrations) {
    report.steps.push(...migration.outcome);
    const { problems, omitted } = migration.reporter;
    report.problems.push(...problems);
    if (omitted > 0) report.omitted = (report.omitted ?? 0) + omitted;
  }
  return report;
}
