/** Reads keys as they are, with the instants at which they expire. */
import { isUtf8 } from 'node:buffer';
import { CorruptRecordError } from '../../common/errors';
import { NO_ARGS, Reader, ReadKind, type Read } from '../../engine/read/reader';
import type { Connection } from '../../redis/connection';
import { replyCode } from '../../redis/driver';

/** A stored string: text, or its bytes where they are not UTF-8. */
export type Raw = string | Buffer;

export interface Held<Reply> {
  readonly reply: Reply;
  /** Milliseconds since 1970 on the server's clock, or null for no deadline. */
  readonly expires: number | null;
}

/** What a key holds; undefined if it is not there. */
export type Reading<Reply> = Held<Reply> | 'wrong type' | undefined;

function decoded(reply: unknown): unknown {
  if (Buffer.isBuffer(reply)) return isUtf8(reply) ? reply.toString() : reply;
  return Array.isArray(reply) ? reply.map(decoded) : reply;
}

function isDamaged(reply: unknown): boolean {
  if (typeof reply === 'string') return reply.includes('\ufffd');
  return Array.isArray(reply) && reply.some(isDamaged);
}

/** The elements of a list reply. An empty one comes through JSON as an object. */
export function elements<T>(reply: unknown): T[] {
  return Array.isArray(reply) ? (reply as T[]) : [];
}

export class RawReader {
  private readonly shared: Reader;

  private constructor(
    private readonly connection: Connection,
    /** Whether the server has PEXPIRETIME. Redis 6.2 has not, which costs a few milliseconds. */
    private readonly absolute: boolean,
  ) {
    this.shared = new Reader(connection);
  }

  /** `key` is any that the user may read. */
  static async open(connection: Connection, key: string): Promise<RawReader> {
    try {
      await connection.call('pexpiretime', [key]);
      return new RawReader(connection, true);
    } catch (error) {
      if (replyCode((error as Error).cause ?? error) !== 'ERR') throw error;
      return new RawReader(connection, false);
    }
  }

  /** Runs one command on each key. A `reader` vouches that the keys share its hashtag. */
  async read<Reply>(
    command: string,
    keys: readonly string[],
    args = NO_ARGS,
    reader?: Reader,
  ): Promise<Reading<Reply>[]> {
    const { connection } = this;
    const singly = async () =>
      (await Promise.all(keys.map((key) => this.read<Reply>(command, [key], args, reader)))).flat();
    if (keys.length === 0) return [];
    if (keys.length > 1 && connection.driver.cluster && !reader) return singly();
    try {
      const through = reader ?? (connection.driver.cluster ? new Reader(connection) : this.shared);
      return await this.together(through, { name: command, keys, args, kind: ReadKind.record });
    } catch (error) {
      if (!(error instanceof CorruptRecordError)) throw error;
      return keys.length > 1 ? singly() : ['wrong type'];
    }
  }

  private async together<Reply>(reader: Reader, read: Read): Promise<Reading<Reply>[]> {
    const { keys } = read;
    const { absolute } = this;
    const reads: Read[] = [
      read,
      { name: absolute ? 'PEXPIRETIME' : 'PTTL', keys, args: NO_ARGS, kind: ReadKind.plain },
    ];
    if (!absolute)
      reads.push({ name: 'TIME', keys: [keys[0]], args: NO_ARGS, kind: ReadKind.keyless });
    let replies = await reader.text(reads);
    if (isDamaged(replies)) replies = (await reader.binary(reads)).map(decoded);
    const [seconds, micros] = absolute ? [0, 0] : (replies.at(-1) as string[]).map(Number);
    const origin = seconds * 1000 + Math.floor(micros / 1000);
    return keys.map((_, at) => {
      const time = replies[keys.length + at] as number;
      const reply = replies[at];
      if (time === -2 || reply === false || reply === null) return undefined;
      return { reply: reply as Reply, expires: time < 0 ? null : origin + time };
    });
  }
}
