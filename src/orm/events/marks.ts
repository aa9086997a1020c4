/**
 * A reader's place in a stream. When Redis goes back to a snapshot, it gives the ids of the lost
 * events to new ones, so an id alone does not say what a reader has seen.
 */
import type { Connection } from '../../redis/connection';
import { idBefore, isReplaced, ORIGIN, partsOf, timeOf, type StreamEntry } from './entries';

export interface Mark {
  readonly id: string;
  /** The time of the entry with that id, if the reader has seen it. */
  readonly time?: number | undefined;
}

export const START: Mark = { id: ORIGIN };

/** The most entries that one read of a stream gives. */
export const PAGE_SIZE = 64;

export function markOf(entry: StreamEntry): Mark {
  return { id: entry[0], time: timeOf(entry) };
}

export function readRange(
  connection: Connection,
  key: string,
  from: string,
  to = '+',
  count = PAGE_SIZE,
) {
  return connection.call('xrange', [key, from, to, 'COUNT', String(count)]) as Promise<
    StreamEntry[]
  >;
}

/** The mark after a stream's newest entry. */
export async function endOf(connection: Connection, key: string): Promise<Mark> {
  const args = [key, '+', '-', 'COUNT', '1'];
  const [entry] = (await connection.call('xrevrange', args)) as StreamEntry[];
  return entry ? markOf(entry) : START;
}

/** The mark before a stream's oldest entry. */
export async function startOf(connection: Connection, key: string): Promise<Mark> {
  const [entry] = await readRange(connection, key, '-', '+', 1);
  return entry ? { id: idBefore(entry[0]) } : START;
}

/** Whether Redis has lost a mark's entry, given the first entry that it has from that id on. */
export function isLost({ id, time }: Mark, found: StreamEntry | undefined): boolean {
  if (!found) return partsOf(id)[1] > 0;
  if (found[0] !== id) return isReplaced(id, found[0]);
  return time !== undefined && time !== timeOf(found);
}

/**
 * Where to go on after a lost mark: before the first event that is no older than the mark's. Where
 * the times cannot tell new events from old, it is the start of the stream, as a repeat does less
 * harm than a loss.
 */
export async function rewind(connection: Connection, key: string, lost: Mark): Promise<Mark> {
  const start = await startOf(connection, key);
  const sameStream = partsOf(start.id)[0] === partsOf(lost.id)[0];
  // From the origin, a reader also counts the events that the new stream has dropped already.
  if (!sameStream) return START;
  if (lost.time === undefined) return start;
  const [successor] = await readRange(connection, key, lost.id, lost.id, 1);
  if (successor && timeOf(successor) < lost.time) return start;
  for (let mark = start; ;) {
    const entries = await readRange(connection, key, `(${mark.id}`);
    for (const entry of entries) {
      if (timeOf(entry) >= lost.time) return mark;
      mark = markOf(entry);
    }
    if (entries.length < PAGE_SIZE) return mark;
  }
}
