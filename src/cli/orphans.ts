import type { OrphanReport } from '../tools/orphans';
import { describeId } from './scope';
import { counted } from './text';

/** What an import or a restore says of the orphans that remain. */
export function describeOrphans({ orphaned, orphans = [] }: OrphanReport): string[] {
  if (!orphaned) return [];
  const [{ entity, id, scope, field }] = orphans;
  return [
    `Left ${counted(orphaned, 'orphan')}, such as ${entity} ${describeId(id, scope)}, whose ${field} is the id of no record; keywright check lists them.`,
  ];
}
