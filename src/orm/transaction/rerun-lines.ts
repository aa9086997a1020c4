import { TURN_MS, timed } from '../write/turn';

/** For each owner, the end of the last turn in each line. */
const owners = new WeakMap<object, Map<string, Promise<void>>>();

/**
 * Runs a transaction again once those of its owner that lost on the same record have had their turn.
 * All at once, only one of them could win. The line only saves runs; the guards make it safe.
 */
export async function rerunInLine<R>(
  owner: object,
  record: string,
  timeout: number,
  run: () => Promise<R>,
): Promise<R> {
  const lines = owners.get(owner) ?? new Map<string, Promise<void>>();
  owners.set(owner, lines);
  const ahead = lines.get(record);
  let endTurn!: () => void;
  const turn = new Promise<void>((resolve) => (endTurn = resolve));
  lines.set(record, turn);
  try {
    if (ahead) await new Promise<void>((go) => void timed(ahead, timeout, go).then(go));
    return await timed(run(), TURN_MS, endTurn);
  } finally {
    endTurn();
    if (lines.get(record) === turn) lines.delete(record);
  }
}
