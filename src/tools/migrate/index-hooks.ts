import type { Table } from '../../records/table';
import { restoreIndexes } from './restore-indexes';
import { createUniqueGuard } from './unique-guard';

/** Gives a table the two jobs that need an index build, which its own layer may not import. */
export function installIndexHooks(table: Table): void {
  table.assertUnheld = createUniqueGuard(table);
  table.restoreIndexes = restoreIndexes;
}
