import type { Class } from './schema/types';
import type { Store } from './store';
import { importInto } from './tools/import/import';
import type { ImportOptions, ImportReport } from './tools/import/options';

/**
 * Copies records that another program wrote in the store's Redis into an entity. It keeps their
 * deadlines and never changes the source. A second run skips what earlier ones imported.
 */
export function importRecords(
  store: Store,
  target: Class,
  options: ImportOptions,
): Promise<ImportReport> {
  const { context, sessions } = store;
  return context.inFlight.run(async () =>
    importInto(sessions.of(target).table, options, sessions.options.validate),
  );
}
