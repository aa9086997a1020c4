import type { Context } from '../../engine/context';
import { Catalog } from '../../records/catalog/catalog';
import { migrateTables } from '../../tools/migrate/migrate';
import type { MigrationReport, Transform } from '../../tools/migrate/types';
import { Exit } from '../exit';
import type { Invocation } from '../invocation';
import { describeId } from '../scope';
import { storedTables } from '../tables';
import { Columns, formatNumber } from '../text';
import { loadModule, tablesOf, type UserModule } from '../user-module';

interface Flags {
  module?: string;
  drop?: boolean;
  dryRun?: boolean;
  abort?: boolean;
}

function describe({ steps, problems, omitted }: MigrationReport): string[] {
  if (steps.length === 0) return ['Nothing to migrate.'];
  const rows = steps.map(({ entity, action, subject, status }) => [
    entity,
    action,
    subject,
    status,
  ]);
  return [
    ...new Columns().lines([['entity', 'step', 'of', 'status'], ...rows]),
    ...(problems.length > 0 ? [''] : []),
    ...problems.map(({ entity, id, scope, ownerId, ownerScope, message }) => {
      const owner = ownerId === undefined ? '' : ` and ${describeId(ownerId, ownerScope)}`;
      return `${entity} ${describeId(id, scope)}${owner}: ${message}`;
    }),
    ...(omitted ? [`and ${formatNumber(omitted)} more`] : []),
    ...(steps.some(({ status }) => status === 'kept') ? ['', '--drop removes what is kept.'] : []),
  ];
}

async function fromClasses(
  context: Context,
  classes: UserModule,
  names: string[],
  dryRun?: boolean,
) {
  const all = tablesOf(context, classes, names);
  // An entity that is not stored yet has nothing to migrate, and opening it would store it.
  const stored = await new Catalog(context).names();
  const fresh = all.map(({ declared }) => declared.name).filter((name) => !stored.includes(name));
  const tables = all.filter(({ declared }) => !dryRun || !fresh.includes(declared.name));
  const others = classes.models.filter((model) => !tables.some((table) => table.model === model));
  const isForOther = (transform: Transform | undefined) =>
    others.some(({ schema, target }) => [schema.name, target].includes(transform?.entity ?? ''));
  return { tables, fresh, transforms: classes.transforms.filter((one) => !isForOther(one)) };
}

export async function run({ args, flags, output, connect }: Invocation<Flags>) {
  const { module: file, ...options } = flags;
  const classes = file === undefined ? undefined : await loadModule(file);
  const context = await connect();
  const { tables, fresh, transforms } = classes
    ? await fromClasses(context, classes, args, flags.dryRun)
    : { tables: await storedTables(context, args), fresh: [], transforms: [] };
  const report = await migrateTables(tables, {
    ...options,
    transforms,
    onProgress: ({ entity, step, done, total }) =>
      output.progress(`${entity}: ${step}`, done, total),
  });
  await output.show(report, () => [
    ...fresh.map((name) => `${flags.dryRun ? 'Would store' : 'Stored'} the schema of ${name}.`),
    ...describe(report),
  ]);
  return report.steps.some(({ status }) => status === 'blocked') ? Exit.found : Exit.ok;
}
