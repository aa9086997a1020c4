import type { Class } from './schema/types';
import type { Store } from './store';
import { importInto } from './tools/import/import';
import type { ImportOptions, ImportReport } from './tools/import/options';

/**
 * Copies records from an older layout in the store's Redis into an entity. It keeps their deadlines
 * and never changes the source. A second run takes only what earlier ones did not.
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
