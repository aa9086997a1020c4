import { CorruptRecordError } from '../../common/errors';
import { Pending } from '../../common/pending';
import { TickBatcher } from '../../common/tick-batcher';
import { nextLoopTurn } from '../../common/timers';
import { wrongType, type Connection } from '../../redis/connection';
import type { Argument } from '../../redis/driver';
import { isErrorReply } from '../../redis/replies';
import type { Call } from '../commit/call';
import type { Location } from '../commit/location';
import { readScript } from './read-script';
import { ReplySizes } from './reply-sizes';

/** How the read script treats a read. */
export const ReadKind = {
  plain: 0,
  /** A missing key replies `false`, where the command would reply 0 or an empty list. */
  page: 1,
  /** It may be put off to a later batch, when the replies so far are large. */
  record: 2,
  /** The command takes no key. The one given only routes it. */
  keyless: 3,
} as const;

/** One command, run on each of some keys. */
export interface Read {
  readonly name: string;
  readonly keys: readonly string[];
  /** Consecutive reads that share this array, by identity, send it once. */
  readonly args: readonly string[];
  readonly kind: (typeof ReadKind)[keyof typeof ReadKind];
}

/** A key that every batch also reads, and the error for when it no longer holds `value`. */
export interface WatchedKey {
  readonly key: string;
  readonly value: string;
  changed(): Error;
}

export const NO_ARGS: readonly string[] = [];

/** A call with text arguments, as a read. */
export function plainRead({ name, key, args }: Call): Read {
  return { name, keys: [key], args: (args ?? NO_ARGS) as readonly string[], kind: ReadKind.plain };
}

class ReadRequest extends Pending<readonly Read[], unknown[]> {
  mode: ReplyMode = 'json';
  /** For strings: a key of another type is an error, and not a missing value. */
  strict = false;
  /** How many replies it gets. */
  readonly size = this.item.reduce((size, read) => size + read.keys.length, 0);
}

/** How replies travel: in one JSON text, as binary replies of the script, or as strings, by MGET where that is safe. */
const MODES = ['json', 'raw', 'strings'] as const;
type ReplyMode = (typeof MODES)[number];

/** Small batches let Redis work on one while the previous one is decoded. */
const BATCH_REQUESTS: Record<ReplyMode, number> = { json: 32, raw: 32, strings: 16 };
const BATCH_KEYS = 256;
/**
 * A batch with this many replies is resolved in an event loop turn of its own. Otherwise the callers
 * of all batches would send their next reads at once, and Node and Redis would idle in turns.
 */
const STAGGERED_REPLIES = 16;
/** Past this size, copying a hash through Lua and JSON costs more than a command of its own. */
const LARGE_HASH_BYTES = 2048;
/** MGET cannot stop at a size, so a request for more keys than this goes through the script, which can. */
const MGET_REQUEST_KEYS = 32;
/** Once this share of batches has misses, the script costs less than looking again after MGET. */
const FREQUENT_MISSES = 0.2;

type HmgetReply = (string | null | false)[];

function readsHashes({ item }: ReadRequest): boolean {
  return item.length === 1 && item[0].name === 'HMGET';
}

/** What is left of some reads after their first `count` keys. */
function remainingReads(reads: readonly Read[], count: number): Read[] {
  let skip = count;
  return reads.flatMap((read) => {
    const keys = read.keys.slice(Math.max(skip, 0));
    skip -= read.keys.length;
    return keys.length > 0 ? [{ ...read, keys }] : [];
  });
}

/**
 * Batches the reads of one tick on one hashtag. The reads of one request run atomically,
 * except those of the kind `record`. A nil reply is `false` or `null`.
 */
export class Reader {
  private readonly batcher = new TickBatcher<ReadRequest>((requests) => this.dispatch(requests));
  /** The requests of this tick that callers may share, by name. */
  private readonly sharedReads = new Map<string, Promise<unknown>>();
  private readonly hashSizes = new ReplySizes();
  private readonly stringSizes = new ReplySizes();
  /** A moving average of the share of string batches in which a strict read missed. */
  private missRate = 0;

  constructor(
    private readonly connection: Connection,
    private readonly watched?: WatchedKey,
  ) {}

  /** One reply for each key of each read. They must be UTF-8 text, or numbers under 10^14. */
  text(reads: readonly Read[]): Promise<unknown[]> {
    return this.enqueue('json', reads);
  }

  /** Callers in one tick who give the same name share one run of `read`, which must read through this. */
  shared<T>(name: string, read: () => Promise<T>): Promise<T> {
    let result = this.sharedReads.get(name) as Promise<T> | undefined;
    if (!result) this.sharedReads.set(name, (result = read()));
    return result;
  }

  /** One reply for each key of each read, with strings as Buffers. */
  binary(reads: readonly Read[]): Promise<unknown[]> {
    return this.enqueue('raw', reads);
  }

  /** The values of string keys. A key of another type gives null, or with `strict` is an error. */
  strings(keys: readonly string[], strict = false): Promise<(Buffer | null)[]> {
    const read = { name: 'GET', keys, args: NO_ARGS, kind: ReadKind.record };
    return this.enqueue('strings', [read], strict) as Promise<(Buffer | null)[]>;
  }

  /** The values at locations that are all keys, or all fields. `strict` is as for `strings`. */
  values(locations: readonly Location[], strict = false): Promise<(Buffer | null)[]> {
    if (locations[0]?.field === undefined) {
      return this.strings(
        locations.map(({ key }) => key),
        strict,
      );
    }
    const reads = locations.map(({ key, field }) => ({
      name: 'HGET',
      keys: [key],
      args: [field!],
      kind: ReadKind.record,
    }));
    return this.binary(reads) as Promise<(Buffer | null)[]>;
  }

  /** Throws for a key of another type, which `values` takes for an absent one unless it is strict. */
  async assertString({ key, field }: Location): Promise<void> {
    if (field === undefined) await this.text([plainRead({ name: 'STRLEN', key })]);
  }

  private enqueue(mode: ReplyMode, reads: readonly Read[], strict = false): Promise<unknown[]> {
    return new Promise((resolve, reject) => {
      const request = new ReadRequest(reads, resolve, reject);
      request.mode = mode;
      request.strict = strict;
      if (request.size === 0) resolve([]);
      else this.batcher.add(request);
    });
  }

  private dispatch(requests: ReadRequest[]): void {
    if (this.sharedReads.size > 0) this.sharedReads.clear();
    const [{ mode: first }] = requests;
    if (requests.every(({ mode }) => mode === first)) return this.sendInBatches(first, requests);
    for (const mode of MODES)
      this.sendInBatches(
        mode,
        requests.filter((one) => one.mode === mode),
      );
  }

  private sendInBatches(mode: ReplyMode, requests: ReadRequest[]): void {
    let start = 0;
    let keys = 0;
    for (let i = 0; i < requests.length; i++) {
      keys += requests[i].size;
      if (
        i + 1 === requests.length ||
        i + 1 - start === BATCH_REQUESTS[mode] ||
        keys >= BATCH_KEYS
      ) {
        void this.sendBatch(mode, requests.slice(start, i + 1));
        start = i + 1;
        keys = 0;
      }
    }
  }

  private async sendBatch(mode: ReplyMode, batched: ReadRequest[]): Promise<void> {
    let requests = batched;
    try {
      const single = requests.length === 1 && requests[0].size === 1;
      if (mode === 'json' && (single || this.hashSizes.average > LARGE_HASH_BYTES)) {
        requests = await this.readDirectly(requests);
        if (requests.length === 0) return;
      }
      const byMget = mode === 'strings' && this.suitsMget(requests);
      const replies = await (byMget ? this.mget(requests) : this.runScript(mode, requests));
      if (replies.length >= STAGGERED_REPLIES && batched.length > 1) await nextLoopTurn();
      let next = 0;
      if (this.watched && String(replies[next++]) !== this.watched.value) {
        throw this.watched.changed();
      }
      if (mode === 'strings') this.observeStrings(requests, replies);
      for (const request of requests) {
        const own = replies.slice(next, (next += request.size));
        if (mode === 'strings') this.resolveStrings(request, own, byMget);
        else this.resolveRequest(request, own);
      }
    } catch (error) {
      for (const request of requests) request.reject(error);
    }
  }

  /**
   * Reads hashes without the script, where it would cost more than it saves. Returns the requests that
   * still need the script: a hash that exists is valid whatever the watched key says, a miss is not.
   */
  private async readDirectly(requests: ReadRequest[]): Promise<ReadRequest[]> {
    const direct = requests.filter(readsHashes);
    if (direct.length === 0) return requests;
    const argLists: string[][] = [];
    for (const { item } of direct)
      for (const key of item[0].keys) argLists.push([key, ...item[0].args]);
    const hashes: HmgetReply[] = [];
    while (hashes.length < argLists.length) {
      const step = argLists.slice(hashes.length, hashes.length + this.hashSizes.perStep);
      const some = await this.connection.callEach('hmget', step).catch(noneIfWrongType);
      if (some.length === 0) return requests;
      for (const hash of some as HmgetReply[]) {
        if (hash[0]) this.observeHash(hash);
        hashes.push(hash);
      }
    }
    let next = 0;
    return requests.filter((request) => {
      if (!readsHashes(request)) return true;
      const own = hashes.slice(next, (next += request.size));
      if (!own.every((hash) => hash[0])) return true;
      request.resolve(own);
      return false;
    });
  }

  private observeHash(hash: HmgetReply): void {
    let bytes = 0;
    for (const value of hash) if (value) bytes += value.length;
    this.hashSizes.observe(bytes);
  }

  private suitsMget(requests: ReadRequest[]): boolean {
    let keys = 0;
    for (const { size } of requests) {
      if (size > MGET_REQUEST_KEYS) return false;
      keys += size;
    }
    return keys <= this.stringSizes.perStep && this.missRate < FREQUENT_MISSES;
  }

  private observeStrings(requests: ReadRequest[], replies: unknown[]): void {
    let largest = 0;
    let missed = false;
    let next = this.watched ? 1 : 0;
    for (const { size, strict } of requests) {
      for (const end = Math.min(next + size, replies.length); next < end; next++) {
        const reply = replies[next];
        if (Buffer.isBuffer(reply)) largest = Math.max(largest, reply.length);
        else missed ||= strict;
      }
    }
    if (largest > 0) this.stringSizes.observe(largest);
    this.missRate += (Number(missed) - this.missRate) / 4;
  }

  private resolveStrings(request: ReadRequest, replies: unknown[], byMget: boolean): void {
    if (!byMget) {
      const lenient = (reply: unknown) => (isErrorReply(reply) ? null : reply);
      this.resolveRequest(request, request.strict ? replies : replies.map(lenient));
    } else if (request.strict && replies.includes(null)) {
      // MGET gives nil for a key of another type too. GET tells the two apart.
      const [read] = request.item;
      const keys = read.keys.filter((_, at) => replies[at] === null);
      const merge = (again: unknown[]) => replies.map((reply) => reply ?? again.shift());
      request.resolve(this.binary([{ ...read, keys }]).then(merge));
    } else request.resolve(replies);
  }

  private resolveRequest(request: ReadRequest, replies: unknown[]): void {
    const failed = replies.findIndex(isErrorReply);
    if (failed >= 0) {
      return request.reject(wrongType(remainingReads(request.item, failed)[0].keys[0]));
    }
    const whole = replies.length === request.size;
    if (replies.length > 0 && readsHashes(request)) {
      // Of a request that was cut short, the last hash is the one that filled the step.
      this.observeHash(replies[whole ? 0 : replies.length - 1] as HmgetReply);
    }
    if (whole) return request.resolve(replies);
    const { mode, item, strict } = request;
    const rest = this.enqueue(mode, remainingReads(item, replies.length), strict);
    request.resolve(rest.then((more) => replies.concat(more)));
  }

  private mget(requests: ReadRequest[]): Promise<unknown[]> {
    const keys = this.watched ? [this.watched.key] : [];
    for (const { item: reads } of requests) for (const key of reads[0].keys) keys.push(key);
    return this.connection.call('mget', keys, true) as Promise<unknown[]>;
  }

  private async runScript(mode: ReplyMode, requests: ReadRequest[]): Promise<unknown[]> {
    const args: Argument[] = ['', ''];
    const groups: unknown[] = [];
    if (this.watched) {
      args.push(this.watched.key);
      groups.push(1, ReadKind.plain, 2, 'GET', false);
    }
    let last: Read | undefined;
    let lastAt = 0;
    for (const { item: reads } of requests) {
      for (const read of reads) {
        for (const key of read.keys) args.push(key);
        if (read.args === last?.args && read.name === last.name && read.kind === last.kind) {
          (groups[lastAt] as number) += read.keys.length;
        } else {
          lastAt = groups.length;
          groups.push(read.keys.length, read.kind, 2 + read.args.length, read.name, false);
          for (const arg of read.args) groups.push(arg);
        }
        last = read;
      }
    }
    args[1] = String(args.length - 2);
    const binary = mode !== 'json';
    args.push(JSON.stringify(groups), binary ? 'raw' : 'json');
    const reply = await this.connection.evaluate(readScript, args, binary);
    return (binary ? reply : JSON.parse(reply as string)) as unknown[];
  }
}

/** Leaves a WRONGTYPE to the script, which runs next and can tell which key has the wrong type. */
function noneIfWrongType(error: Error): unknown[] {
  if (!(error instanceof CorruptRecordError)) throw error;
  return [];
}
