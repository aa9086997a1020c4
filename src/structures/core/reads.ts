import { CorruptRecordError } from '../../common/errors';
import { Pending } from '../../common/pending';
import { TickBatcher } from '../../common/tick-batcher';
import { NO_ARGS, Reader, ReadKind, type Read } from '../../engine/read/reader';
import { wrongType, type Connection } from '../../redis/connection';
import { listOf } from '../../redis/replies';

/** One command on one key. */
class KeyRead implements Read {
  readonly kind = ReadKind.record;

  constructor(
    readonly name: string,
    readonly keys: readonly [string],
    readonly args: readonly string[],
    readonly binary: boolean,
  ) {}
}

type PendingRead = Pending<KeyRead, unknown>;

/** Elements that one command reads from a collection. */
export const PAGE = 500;
const SCAN_OPTIONS = ['COUNT', String(PAGE)];

/** The reads of one structure. A tick's only read is sent as a plain command; several share a script. */
export class Reads {
  readonly reader: Reader;
  private readonly batcher = new TickBatcher<PendingRead>((requests) => this.dispatch(requests));

  constructor(private readonly connection: Connection) {
    this.reader = new Reader(connection);
  }

  /** Runs a command, named in lower case, on a key. Strings are Buffers if `binary` is set. */
  call(name: string, key: string, args = NO_ARGS, binary = false): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.batcher.add(new Pending(new KeyRead(name, [key], args, binary), resolve, reject));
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

  private dispatch(requests: PendingRead[]): void {
    if (requests.length === 1) return this.sendAlone(requests[0]);
    for (const { item, resolve, reject } of requests) {
      const replies = item.binary ? this.reader.binary([item]) : this.reader.text([item]);
      replies.then(([reply]) => resolve(reply), reject);
    }
  }

  private sendAlone({ item: { name, keys, args, binary }, resolve, reject }: PendingRead): void {
    this.connection.call(name, [keys[0], ...args], binary).then(resolve, (error: Error) => {
      reject(error instanceof CorruptRecordError ? wrongType(keys[0], error.cause) : error);
    });
  }
}
