import type { Context } from '../context';
import { TURN_MS, timed } from '../write/turn';

/** For each store, the end of the last turn in each line. */
const stores = new WeakMap<Context, Map<string, Promise<void>>>();

/**
 * Runs a transaction again once those of its store that lost on the same record have had their turn.
 * All at once, only one of them could win. The line only saves runs; the guards make it safe.
 */
export async function rerunInLine<R>(
  context: Context,
  record: string,
  run: () => Promise<R>,
): Promise<R> {
  const lines = stores.get(context) ?? new Map<string, Promise<void>>();
  stores.set(context, lines);
  const ahead = lines.get(record);
  let endTurn!: () => void;
  const turn = new Promise<void>((resolve) => (endTurn = resolve));
  lines.set(record, turn);
  try {
    if (ahead) {
      await new Promise<void>((go) => void timed(ahead, context.policy.timeout, go).then(go));
    }
    return await timed(run(), TURN_MS, endTurn);
  } finally {
    endTurn();
    if (lines.get(record) === turn) lines.delete(record);
  }
}
