/** Shares out the records whose deadline has passed among the stores that sweep. */
import { TreeCursor } from '../../indexes/btree/cursor';
import { DEADLINE_INDEX, dueBy } from '../../indexes/kinds/deadline';
import type { Partition } from '../partition';
import { SharedCursor } from './shared-cursor';
import { SWEEP_STEP } from './sweep-record';

/** After this long the walk starts again, to reach the steps of stores that died. */
const CURSOR_LIFE_MS = 2000;
/** So few records cost less to sweep twice than to share out. */
const FEW = 16;

interface DueCursor {
  /** The last member that a store has taken. */
  readonly after: string;
  /** When the walk started, in server time. */
  readonly since: number;
}

/** Steps of the deadline index up to `time` that no other store has taken. Sweep each before the next. */
export async function* dueSteps(partition: Partition, time: number): AsyncGenerator<string[]> {
  const cursor = new SharedCursor<DueCursor>(partition, partition.keys.dueCursor);
  const tree = partition.tree(DEADLINE_INDEX);
  const ranges = [dueBy(time)];
  // Members of live records stay in the index, so this store never goes back over its own steps.
  for (let own = ''; ;) {
    const [shared, now] = await Promise.all([cursor.read(), partition.readTime()]);
    const current = Math.abs(now - Number(shared.since)) < CURSOR_LIFE_MS;
    const after = current && String(shared.after) > own ? String(shared.after) : own;
    const members = await new TreeCursor(tree, ranges, false, after).take(SWEEP_STEP);
    if (members.length === 0) {
      // While other stores are still at their steps, the cursor must stay.
      if (!current || (await tree.read(ranges, false, 1)).length === 0) await cursor.move(null);
      return;
    }
    if (shared.after === undefined && members.length < FEW) {
      yield members;
      return;
    }
    const last = members.at(-1)!;
    if (!(await cursor.move({ after: last, since: current ? shared.since! : now }))) continue;
    own = last;
    yield members;
  }
}
