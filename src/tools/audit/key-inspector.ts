/** Inspects the keys of one server with plain read commands, and skips the commands it is denied. */
import { ConnectionError } from '../../common/errors';
import { STRICT_VALUE_BYTES } from '../../common/policy';
import { monotonicNow } from '../../common/timers';
import { failureReason, type Connection } from '../../redis/connection';
import type { Argument } from '../../redis/driver';
import { replyCode } from '../../redis/errors';
import { scanPages } from '../../redis/scan';

/** What is known of a key. A fact is undefined if its command was denied. */
export interface KeyFacts {
  /** The key's name as latin1, one character for each byte. */
  readonly name: string;
  readonly type: string | undefined;
  readonly expires: boolean | undefined;
  readonly bytes: number | undefined;
  /** A string's bytes or a collection's elements. It is measured only if it could break a rule. */
  length?: number;
  /** Set on a string that is a HyperLogLog, whose size Redis chooses. */
  hyperLogLog?: boolean;
}

const LENGTH_COMMANDS = new Map([
  ['string', 'strlen'],
  ['hash', 'hlen'],
  ['list', 'llen'],
  ['set', 'scard'],
  ['zset', 'zcard'],
  ['stream', 'xlen'],
]);

/** A key that takes no more memory than this cannot break a size rule, so its length is not read. */
const SMALL_BYTES = STRICT_VALUE_BYTES / 2;
/** The length of a HyperLogLog in its dense form. */
const HYPERLOGLOG_BYTES = 12_304;

export class KeyInspector {
  constructor(
    private readonly connection: Connection,
    /** Collects the commands that Redis denied, for some keys or for all. */
    private readonly denied: Set<string>,
  ) {}

  /** The names that match a pattern, a step at a time. */
  scan(match: string, count: number): AsyncGenerator<Buffer[]> {
    return scanPages<Buffer>(this.connection, { match, count, binary: true });
  }

  /** The facts of those keys that are still there. */
  async inspect(keys: readonly Buffer[]): Promise<KeyFacts[]> {
    const keyArgs = keys.map((key) => [key]);
    const [types, ttls, sizes] = await Promise.all([
      this.ask<string>('type', keyArgs),
      this.ask<number>('pttl', keyArgs),
      this.ask<number | null>(
        'memory',
        keys.map((key) => ['USAGE', key]),
      ),
    ]);
    const facts: KeyFacts[] = [];
    const large: [KeyFacts, Buffer][] = [];
    keys.forEach((key, at) => {
      const [type, ttl, bytes] = [types[at], ttls[at], sizes[at]];
      if (type === 'none' || ttl === -2 || bytes === null) return;
      const expires = ttl === undefined ? undefined : ttl >= 0;
      const fact = { name: key.toString('latin1'), type, expires, bytes, length: undefined };
      facts.push(fact);
      if ((bytes ?? Infinity) > SMALL_BYTES) large.push([fact, key]);
    });
    for (const [type, command] of LENGTH_COMMANDS) {
      const some = large.filter(([fact]) => fact.type === type);
      const lengths = await this.ask<number>(
        command,
        some.map(([, key]) => [key]),
      );
      some.forEach(([fact], at) => (fact.length = lengths[at]));
    }
    const maybeHyperLogLogs = large.filter(
      ([{ type, length }]) => type === 'string' && length === HYPERLOGLOG_BYTES,
    );
    const heads = await this.ask<string>(
      'getrange',
      maybeHyperLogLogs.map(([, key]) => [key, '0', '3']),
    );
    maybeHyperLogLogs.forEach(([fact], at) => (fact.hyperLogLog = heads[at] === 'HYLL'));
    return facts;
  }

  /** One reply for each list of arguments; undefined if it is denied, or its key changed or moved. */
  async ask<Reply>(command: string, argLists: Argument[][]): Promise<(Reply | undefined)[]> {
    if (argLists.length === 0) return [];
    const { connection, denied } = this;
    const tolerate = (error: unknown) => {
      const code = replyCode(error);
      if (code === 'NOPERM' || code === 'ERR') denied.add(command.toUpperCase());
      else if (code !== 'MOVED' && code !== 'ASK' && code !== 'WRONGTYPE') throw error;
    };
    const oneByOne = () =>
      Promise.all(
        argLists.map((args) => connection.driver.call(command, args, false).catch(tolerate)),
      );
    const replies = denied.has(command.toUpperCase())
      ? oneByOne()
      : connection.driver.callEach(command, argLists).catch(oneByOne);
    try {
      return (await connection.watch(replies, monotonicNow() + connection.timeout)) as Reply[];
    } catch (cause) {
      throw new ConnectionError(`Redis did not answer the audit: ${failureReason(cause)}.`);
    }
  }
}
