/**
 * Shares out the search for evicted records among the stores that sweep. Redis does not say which keys
 * it evicted, and each policy picks others, so a search tests every record in the deadline index.
 */
import { DEADLINE_INDEX } from '../../indexes/kinds/deadline';
import type { Partition } from '../partition';
import { EVICTED_SHARE, type EvictedCounts, type Evictions } from './eviction-meter';
import { SharedCursor } from './shared-cursor';

/** Records that one step of a search tests. */
export const SEARCH_STEP = 512;

interface SearchCursor {
  /** The last member that a store has taken. It is missing once the search has ended. */
  readonly after: string | undefined;
  /** How many members the search has covered. */
  readonly size: number;
  /** The evictions before it started. */
  readonly counts: EvictedCounts | undefined;
}

/** The reasons that a store may have to start a search. */
export interface SearchReasons {
  readonly evictions: Evictions;
  /** How many records with a deadline it has written to a partition since it last asked. */
  readonly writes: number;
  /** Redis has refused a write for lack of memory. */
  readonly full: boolean;
}

function isDue({ evictions, writes }: SearchReasons, last: Partial<SearchCursor>): boolean {
  if (evictions.manySince(last.counts)) return true;
  // Where evictions are hidden, each write counts as one. Chance adds up the writes of all stores.
  const size = Math.max(last.size ?? 0, SEARCH_STEP);
  return evictions.hidden && Math.random() * size * EVICTED_SHARE < writes;
}

/** Steps of the search that is under way or due, which no other store has taken. */
export async function* evictionSteps(
  partition: Partition,
  reasons: SearchReasons,
): AsyncGenerator<string[]> {
  const { evictions } = reasons;
  let { full } = reasons;
  if (!full && !evictions.hidden && !evictions.servers.some(({ evicted }) => evicted > 0)) return;
  const cursor = new SharedCursor<SearchCursor>(partition, partition.keys.evictionCursor);
  for (let first = true; ; first = false) {
    let state = await cursor.read();
    if (typeof state.after !== 'string') {
      if (!full && !(first && isDue(reasons, state))) return;
      full = false;
      state = { counts: evictions.counts };
    }
    const members = await partition.tree(DEADLINE_INDEX).walk(state.after).take(SEARCH_STEP);
    const after = members.length === SEARCH_STEP ? members.at(-1) : undefined;
    const size = (state.size ?? 0) + members.length;
    if (await cursor.move({ after, size, counts: state.counts })) yield members;
  }
}
