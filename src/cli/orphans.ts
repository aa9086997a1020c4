import type { OrphanReport } from '../tools/orphans';
import { counted } from './text';

/** What an import or a restore says of the orphans that remain. */
export function describeOrphans({ orphaned, orphans = [] }: OrphanReport): string[] {
  if (!orphaned) return [];
  const [{ entity, id, field }] = orphans;
  return [
    `Left ${counted(orphaned, 'orphan')}, such as ${entity} ${id}, whose ${field} is the id of no record; keywright check lists them.`,
  ];
}
