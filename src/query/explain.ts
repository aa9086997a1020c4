import type { RecordSet } from '../records/record-set';
import type { Condition } from './filter';
import { readAtomicScan, readSnapshot, resolveDeferred } from './index-reads';
import type { AtomicScan, IndexAccess, PlanNode, QueryPlan } from './plan';
import type { QuerySchema } from './query-schema';
import type { Explanation } from './types';

/**
 * Describes a plan. It resolves deferred nodes and tries atomic reads just as the executor does, so
 * that it names a fallback where that would run. It loads no records.
 */
export function explainPlan(
  set: RecordSet,
  schema: QuerySchema,
  plan: QueryPlan,
): Promise<Explanation> {
  const accessOf = async (input: IndexAccess | AtomicScan) => {
    if (input.kind !== 'atomicScan') return input;
    return (await readAtomicScan(set, input)) ? input.scan : input.fallback;
  };
  const explain = async (node: PlanNode): Promise<Explanation> => {
    switch (node.kind) {
      case 'lookup':
        return describe([node.lookup], 'index');
      case 'walk':
      case 'sortTies': {
        const scans = node.scans.map(({ scan }) => scan);
        return describe(scans, node.kind === 'walk' ? 'index' : 'ties');
      }
      case 'sort':
        return describe(await Promise.all(node.inputs.map(accessOf)), 'memory');
      case 'sortIds': {
        const scan = await accessOf(node.input);
        return describe([scan], scan === node.input.scan ? 'memory' : 'index');
      }
      case 'snapshot':
        if (!(await readSnapshot(set, node, node.search.limit))) return explain(node.fallback);
        return describe([node.scan], 'index');
      case 'concat': {
        const parts = await Promise.all(node.inputs.map(explain));
        const sort = parts.some((part) => part.sort === 'memory') ? 'memory' : 'index';
        return { branches: parts.flatMap((part) => part.branches), sort };
      }
      case 'deferred':
        return explain(await resolveDeferred(set, schema, node));
    }
  };
  return explain(plan.input);
}

function describe(accesses: readonly IndexAccess[], sort: Explanation['sort']): Explanation {
  return {
    branches: accesses.map(({ kind, index, branch, used }) => ({
      index: index.name,
      access: kind === 'lookup' ? 'lookup' : used.length > 0 ? 'range' : 'scan',
      bounds: asWritten(used),
      filter: asWritten(branch.filter((condition) => !used.includes(condition))),
    })),
    sort,
  };
}

function asWritten(conditions: readonly Condition[]): Record<string, unknown> {
  return Object.fromEntries(conditions.map(({ column, source }) => [column.path.property, source]));
}
