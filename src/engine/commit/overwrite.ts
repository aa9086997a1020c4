import { clearCell, fillCell, type Plan } from './plan';
import type { Cell } from '../keys/entity-keys';

/**
 * Has a plan replace or clear a cell's text, in a way that a full Redis allows: it checks a script
 * only until its first write, and PERSIST is one that adds nothing.
 */
export function overwrite(plan: Plan, cell: Cell, text: string | null): Plan {
  plan.frees = true;
  if (text === null) return plan.run(clearCell(cell));
  return plan.run({ name: 'PERSIST', key: cell.key }).run(fillCell(cell, text));
}
