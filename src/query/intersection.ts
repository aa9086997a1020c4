/** Leaves out the candidates of one index that another index of the query does not have. */
import { lastPart } from '../indexes/member';
import { covers, isStable, planScans } from './access-paths';
import { estimateMembers, readAtomically } from './index-reads';
import { batchStream, type KeyStream } from './key-stream';
import type { RecordLoader } from './loader';
import type { IndexScan } from './plan';
import { FEW, MEMBERS_PER_RECORD } from './planner';
import { drainScan, MEMBERS_STEP } from './scan-streams';

/** The most ids of another index that a query holds in memory. */
const MAX_IDS = 250_000;
/** Another index is read once it has at most this many members for each load that is at stake. */
const MEMBERS_PER_LOAD = 64;

/** The id parts of all a scan's members. Undefined if they are too many. */
async function readIds({ set }: RecordLoader, scan: IndexScan): Promise<Set<string> | undefined> {
  if (!isStable(scan)) {
    const members = await readAtomically(set, scan);
    return members && new Set(members.map(lastPart));
  }
  const ids = new Set<string>();
  await drainScan(set, scan, (members) => {
    for (const member of members) ids.add(lastPart(member));
    return ids.size <= MAX_IDS;
  });
  return ids.size <= MAX_IDS ? ids : undefined;
}

/**
 * The keys of a scan whose ids are in the other scans of its branch too. It reads such a scan only when
 * that costs little beside the loads that were wasted so far or are about to be made.
 */
export function intersected(loader: RecordLoader, scan: IndexScan, source: KeyStream): KeyStream {
  if (scan.used.length === scan.branch.length) return source;
  const { set, schema, memo } = loader;
  let unread = planScans(schema, scan.branch).filter((other) => !covers(scan, other));
  if (unread.length === 0) return source;
  const idSets: ReadonlySet<string>[] = [];
  let [step, ended] = [0, false];

  async function readOthers(atStake: number): Promise<void> {
    const sizes = await Promise.all(unread.map((other) => estimateMembers(set, other, memo)));
    const affordable = Math.min(atStake * MEMBERS_PER_LOAD, MAX_IDS);
    const chosen = unread.filter((_, i) => sizes[i] <= affordable);
    unread = unread.filter((other) => !chosen.includes(other));
    const reads = chosen.map((other) => memo.idsOf(other, () => readIds(loader, other)));
    for (const ids of await Promise.all(reads)) if (ids) idSets.push(ids);
  }

  const inAll = (keys: string[]) =>
    keys.filter((key) => idSets.every((ids) => ids.has(lastPart(key))));

  return batchStream(async (wanted, prefetch) => {
    if (ended) return undefined;
    step = idSets.length === 0 ? wanted : Math.min(Math.max(wanted, step * 2), MEMBERS_STEP);
    const keepsAll = idSets.length === 0 && (unread.length === 0 || memo.waste + wanted <= FEW);
    const keys = await source.take(step, keepsAll ? prefetch : undefined);
    ended = keys.length < step;
    const atStake = memo.waste + Math.min(inAll(keys).length, wanted);
    if (unread.length > 0 && atStake > FEW) await readOthers(atStake);
    const kept = inAll(keys);
    if (!ended && kept.length < wanted)
      loader.waste((keys.length - kept.length) / MEMBERS_PER_RECORD);
    return kept;
  });
}
