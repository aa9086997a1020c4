import { SchemaError, ValidationError } from '../../common/errors';
import { Catalog } from '../../records/catalog/catalog';
import { importInto } from '../../tools/import/import';
import type { ImportOptions, Rejection } from '../../tools/import/options';
import { Exit } from '../exit';
import { withFlagNames } from '../flag-names';
import type { Invocation } from '../invocation';
import { describeOrphans } from '../orphans';
import { tenantOf, type ScopeFlags } from '../scope';
import { storedTables } from '../tables';
import { counted, formatNumber } from '../text';
import { loadModule, tablesOf } from '../user-module';

type Flags = Omit<ImportOptions, 'rename' | 'pattern'> &
  ScopeFlags & { rename?: string[]; module?: string };

function renames(pairs: readonly string[]): Record<string, string> {
  const entries = pairs.map((pair): [string, string] => {
    const at = pair.lastIndexOf('=');
    if (at < 0) throw new ValidationError('--rename takes source=field, such as username=name.');
    return [pair.slice(0, at), pair.slice(at + 1)];
  });
  if (new Map(entries).size < entries.length) {
    throw new ValidationError('--rename names one source field twice; keep one.');
  }
  return Object.fromEntries(entries);
}

export async function run({ args: [entity, pattern], flags, output, connect }: Invocation<Flags>) {
  const { module: file, rename = [], scope, ...options } = flags;
  const classes = file === undefined ? undefined : await loadModule(file);
  const context = await connect();
  const tenant = tenantOf(context, { scope });
  const [table] = classes
    ? tablesOf(context, classes, [entity])
    : await storedTables(context, [entity]);
  if (classes && flags.dryRun && !(await new Catalog(context).read(entity))) {
    throw new SchemaError(
      `${entity} is not stored yet, and a dry run writes nothing; run keywright migrate with this --module first.`,
    );
  }
  if (classes) await (flags.dryRun ? table.follow() : table.open());
  const onRejected = (rejection: Rejection) => {
    const { key, id } = rejection;
    const reason = withFlagNames(rejection.reason);
    const place = id !== undefined && flags.layout === 'shared-hash' ? `${key}, id ${id}` : key;
    return output.show({ ...rejection, reason }, () => [`${place}: ${reason}`]);
  };
  const { imported, skipped, rejected, orphaned, orphans } = await importInto(
    table,
    {
      ...options,
      pattern,
      rename: renames(rename),
      onRejected,
      onProgress: (records) => output.progress('import', records),
    },
    { tenant },
  );
  await output.show({ imported, skipped, rejected, orphaned, orphans }, () => [
    imported + skipped + rejected === 0
      ? `No key matches ${pattern}; keywright audit shows the patterns that there are.`
      : `${flags.dryRun ? 'Would import' : 'Imported'} ${counted(imported, 'record')}; ${formatNumber(skipped)} skipped, ${formatNumber(rejected)} rejected.`,
    ...describeOrphans({ orphaned, orphans }),
  ]);
  return rejected > 0 || imported + skipped === 0 ? Exit.found : Exit.ok;
}
