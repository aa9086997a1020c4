import { narrowest } from './access';
import type { Columns } from './columns';
import type { Condition } from './filter';
import type { ParsedQuery } from './parse';
import { isSteady, type Access } from './planner';
import { chooseStrategy } from './strategy';
import type { Explanation } from './types';

function describe(conditions: readonly Condition[]): Record<string, unknown> {
  return Object.fromEntries(conditions.map(({ column, source }) => [column.path.property, source]));
}

/** The choices that running a query now would make. */
export async function explain(columns: Columns, query: ParsedQuery): Promise<Explanation> {
  const { branches, order, limit, offset } = query;
  let accesses: readonly Access[];
  let sort: Explanation['sort'];
  if (order) {
    const strategy = await chooseStrategy(columns, branches, order, limit + offset);
    accesses = 'guides' in strategy ? strategy.guides.map(({ scan }) => scan) : strategy.accesses;
    sort = strategy.sort;
  } else {
    accesses = await Promise.all(branches.map(async (branch) => narrowest(columns, branch)));
    const steady = accesses.every((one, i) => one.kind === 'lookup' || isSteady(one, branches[i]));
    sort = steady ? 'index' : 'memory';
  }
  return {
    branches: accesses.map(({ kind, index, used }, i) => ({
      index: index.name,
      access: kind === 'lookup' ? 'lookup' : used.length > 0 ? 'range' : 'scan',
      bounds: describe(used),
      filter: describe(branches[i].filter((condition) => !used.includes(condition))),
    })),
    sort,
  };
}
