import { CorruptRecordError } from '../../common/errors';
import { Pending } from '../../common/pending';
import { nextTick } from '../../common/timers';
import { NO_ARGS, Reader, ReadKind, type Read } from '../../engine/read/reader';
import { wrongType, type Connection } from '../../redis/connection';

/** One command on one key. */
class Call implements Read {
  readonly kind = ReadKind.record;

  constructor(
    readonly name: string,
    readonly keys: readonly [string],
    readonly args: readonly string[],
    readonly binary: boolean,
  ) {}
}

type Request = Pending<Call, unknown>;

/** Elements that one command reads from a collection. */
export const PAGE = 500;
const SCAN_OPTIONS = ['COUNT', String(PAGE)];

/** A list reply. The read script's JSON gives `{}` for an empty one, and RESP3 nests pairs. */
export function listOf<T>(reply: unknown): T[] {
  if (!Array.isArray(reply)) return [];
  return (Array.isArray(reply[0]) ? reply.flat() : reply) as T[];
}

/** Whether a reply is nil, which a script gives as `false`. */
export function isNil(reply: unknown): reply is null | false {
  return reply === null || reply === false;
}

/** The reads of one structure. One alone in its tick is a plain command; several share a script. */
export class Reads {
  readonly reader: Reader;
  private waiting: Request[] = [];

  constructor(private readonly connection: Connection) {
    this.reader = new Reader(connection);
  }

  /** Runs a command, named in lower case, on a key. Strings are Buffers if `binary` is set. */
  call(name: string, key: string, args = NO_ARGS, binary = false): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (
        this.waiting.push(new Pending(new Call(name, [key], args, binary), resolve, reject)) === 1
      ) {
        nextTick(this.flush);
      }
    });
  }

  /** The elements of a hash or a set, a page at a time. */
  async *scan<T>(name: 'hscan' | 'sscan', key: string, binary = false): AsyncGenerator<T[]> {
    let cursor = '0';
    do {
      const reply = (await this.call(name, key, [cursor, ...SCAN_OPTIONS], binary)) as unknown[];
      cursor = String(reply[0]);
      yield listOf<T>(reply[1]);
    } while (cursor !== '0');
  }

  private readonly flush = (): void => {
    const requests = this.waiting;
    this.waiting = [];
    if (requests.length === 1) return this.sendAlone(requests[0]);
    for (const { item, resolve, reject } of requests) {
      const replies = item.binary ? this.reader.binary([item]) : this.reader.text([item]);
      replies.then(([reply]) => resolve(reply), reject);
    }
  };

  private sendAlone({ item: { name, keys, args, binary }, resolve, reject }: Request): void {
    this.connection.call(name, [keys[0], ...args], binary).then(resolve, (error: Error) => {
      reject(error instanceof CorruptRecordError ? wrongType(keys[0], error.cause) : error);
    });
  }
}
