import { commitPlan } from '../../engine/commit-plan';
import type { Context } from '../../engine/context';
import {
  parseStructureKey,
  structurePattern,
  type ParsedStructureKey,
} from '../../engine/keys/structure-parse';
import { mapBounded } from '../../common/concurrency';
import { scanKeys } from '../../redis/scan';

/**
 * Fences and sequences must never give a number twice. A lock that is held must go on excluding
 * others, and its keys expire by themselves.
 */
function isKept({ kind, idKey, isLastNumber }: ParsedStructureKey): boolean {
  return isLastNumber || (kind === 'lock' && idKey !== undefined);
}

/**
 * Removes the keys of a tenant's structures, and gives their number. Redis has no full list of the
 * structures, whose names decide their hashtags, so any primary may hold some.
 */
export async function purgeStructures(context: Context, tenant: string): Promise<number> {
  const { connection, keyspace } = context;
  let removed = 0;
  for await (const keys of scanKeys(connection, structurePattern(keyspace, 'all', tenant))) {
    await mapBounded(keys, async (key) => {
      const parsed = parseStructureKey(keyspace, key);
      if (parsed?.tenant !== tenant || isKept(parsed)) return;
      const [count] = await commitPlan(context, parsed.hashtag, (plan) => {
        plan.markFreeing().run({ name: 'UNLINK', key, reply: true });
      });
      removed += count as number;
    });
  }
  return removed;
}
