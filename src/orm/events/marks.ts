/**
 * A reader's place in a stream. When Redis goes back to a snapshot, it gives the ids of the lost
 * events to new ones, so an id alone does not say what a reader has seen.
 */
import { hashText } from '../../engine/keys/hash';
import type { Connection } from '../../redis/connection';
import { idBefore, identityOf, isReplaced, ORIGIN, parseId, type StreamEntry } from './entries';

export interface Mark {
  readonly id: string;
  /** Of the entry with that id, or `DROPPED`. Unset if the reader knows nothing of the entry. */
  readonly checksum?: number | undefined;
}

export const START: Mark = { id: ORIGIN };

/** The checksum of an entry that the stream had dropped. If it is back, Redis has gone back. */
const DROPPED = 0;

const checksumOf = (entry: StreamEntry) => hashText(identityOf(entry)) || 1;

/** The mark after an entry. */
export function markOf(entry: StreamEntry): Mark {
  return { id: entry[0], checksum: checksumOf(entry) };
}

/** The mark before the oldest entry that a stream has. */
export function markBefore([id]: StreamEntry): Mark {
  return { id: idBefore(id), checksum: DROPPED };
}

export function readRange(connection: Connection, key: string, from: string, to = '+', count = 1) {
  const args = [key, from, to, 'COUNT', String(count)];
  return connection.call('xrange', args) as Promise<StreamEntry[]>;
}

/** The mark after a stream's newest entry. */
export async function endOf(connection: Connection, key: string): Promise<Mark> {
  const args = [key, '+', '-', 'COUNT', '1'];
  const [entry] = (await connection.call('xrevrange', args)) as StreamEntry[];
  return entry ? markOf(entry) : START;
}

/** The mark before a stream's oldest entry, or before the oldest that comes after an id. */
export async function startOf(connection: Connection, key: string, after?: string): Promise<Mark> {
  const [entry] = await readRange(connection, key, after ?? '-');
  if (entry && entry[0] === after) return markOf(entry);
  return entry ? markBefore(entry) : START;
}

/** Whether Redis has lost a mark's entry, given the first entry that it has from that id on. */
export function isLost({ id, checksum }: Mark, found: StreamEntry | undefined): boolean {
  if (!found) return parseId(id)[1] > 0;
  if (found[0] !== id) return isReplaced(id, found[0]);
  return checksum !== undefined && checksum !== checksumOf(found);
}

/** As `isLost`, and it reads the entry. */
export async function isLostIn(connection: Connection, key: string, mark: Mark): Promise<boolean> {
  return isLost(mark, (await readRange(connection, key, mark.id))[0]);
}
