/** Spools the keys of structures. It reads each by its Redis type, and a queue's keys together. */
import { ConflictError } from '../../common/errors';
import { awaitRetry } from '../../common/retry';
import type { Context } from '../../engine/context';
import {
  isQueueKey,
  parseStructureKey,
  queueKeys,
  structurePattern,
  type ParsedStructureKey,
} from '../../engine/keys/structure-parse';
import { scanKeys } from '../../redis/scan';
import { dateToText } from '../../schema/codec/date-text';
import type { KeyLine, KeyType } from './format';
import { isKeyType, KEY_TYPES } from './key-line';
import { KeyReader, type KeyPage } from './key-reader';
import { fingerprintOf, LineIndex } from './line-index';
import { rawToJson } from './raw-json';
import type { Span, Spool } from './spool';

/** A key of a structure that could not be read, and so is not in the dump. */
export interface UnreadableKey {
  readonly key: string;
  readonly reason: string;
}

/** A line ends at the element with which it reaches either of these. */
const LINE_VALUES = 1000;
const LINE_BYTES = 1024 * 1024;
/** How often a large key, or a queue, is read before the dump gives up on it. */
const ATTEMPTS = 20;
/** The search for queues ends when this many scans in a row have found no new id. */
const QUIET_SCANS = 2;

/** The values of a page, divided into lines. */
function divide(type: KeyType, values: Buffer[]): Buffer[][] {
  const lines: Buffer[][] = [[]];
  let bytes = 0;
  for (const [at, value] of values.entries()) {
    const full = lines.at(-1)!.length >= LINE_VALUES || bytes >= LINE_BYTES;
    if (full && at % KEY_TYPES[type].width === 0) {
      lines.push([]);
      bytes = 0;
    }
    lines.at(-1)!.push(value);
    bytes += value.length;
  }
  return lines;
}

export class KeySpooler {
  /** How many keys have been spooled. */
  count = 0;
  private queueIds = 0;
  private readonly reader: KeyReader;
  private readonly queueReader: KeyReader;
  /** SCAN may give a key twice. */
  private readonly seen = new LineIndex(new Set());

  constructor(
    private readonly context: Context,
    private readonly spool: Spool,
    private readonly onUnreadable: (key: UnreadableKey) => void | Promise<void>,
    private readonly onStep: () => void,
  ) {
    this.reader = new KeyReader(context.connection);
    this.queueReader = new KeyReader(context.connection, 'linked');
  }

  /** All but the last numbers. Of a lock nothing else is kept, as its holders and waiters will be gone. */
  async spoolContents(): Promise<Span> {
    const [start] = await this.spoolScan('all', (key) => key.kind !== 'lock' && !key.isLastNumber);
    // SCAN promises only the keys that exist throughout, and a short queue that is in use has none.
    for (
      let scans = 1, quiet = 0;
      this.queueIds > 0 && quiet < QUIET_SCANS && scans < ATTEMPTS;
      scans++
    ) {
      const before = this.queueIds;
      await this.spoolScan('all', ({ kind }) => kind === 'queue');
      quiet = this.queueIds === before ? quiet + 1 : 0;
    }
    return [start, this.spool.size];
  }

  /** Call it after all else has been read, so that nothing in the dump holds a higher number. */
  spoolLastNumbers(): Promise<Span> {
    return this.spoolScan('meta', ({ isLastNumber }) => isLastNumber);
  }

  private async spoolScan(
    target: 'all' | 'meta',
    wanted: (key: ParsedStructureKey) => boolean,
  ): Promise<Span> {
    const { connection, keyspace } = this.context;
    const start = this.spool.size;
    for await (const keys of scanKeys(connection, structurePattern(keyspace, target))) {
      const byHashtag = new Map<string, string[]>();
      for (const key of keys) {
        const parsed = parseStructureKey(keyspace, key);
        if (!parsed || !wanted(parsed)) continue;
        const { kind, idKey, hashtag } = parsed;
        if (kind === 'queue' && idKey && isQueueKey(idKey, key)) {
          if (this.isNew(idKey)) await this.spoolQueue(idKey);
        } else if (this.isNew(key)) {
          if (!byHashtag.get(hashtag)?.push(key)) byHashtag.set(hashtag, [key]);
        }
      }
      for (const some of byHashtag.values()) await this.spoolKeys(some);
      this.onStep();
    }
    return [start, this.spool.size];
  }

  private isNew(key: string): boolean {
    const print = fingerprintOf(key);
    if (this.seen.has(print)) return false;
    this.seen.add(print, 0);
    return true;
  }

  private async spoolKeys(keys: string[]): Promise<void> {
    const { reader, context } = this;
    for await (const pages of reader.firstPages(keys)) {
      for (const page of pages) {
        const { key, type } = page;
        // A hash in a cache is the lease of a loader, which will be gone.
        if (type === 'hash' && parseStructureKey(context.keyspace, key)!.kind === 'cache') continue;
        await this.untilWhole(key, async (attempt) =>
          this.spoolKey(reader, attempt === 1 ? page : await reader.firstPage(key)),
        );
      }
      await this.spool.flush();
    }
  }

  /**
   * Messages move among a queue's keys, so one step reads the start of them all. The rest can be read
   * later, as it moves last: messages wait behind those before them, and are due in order of score.
   */
  private async spoolQueue(idKey: string): Promise<void> {
    const { queueReader } = this;
    this.queueIds++;
    await this.untilWhole(idKey, async () => {
      for await (const pages of queueReader.firstPages(queueKeys(idKey))) {
        for (const page of pages) if (!(await this.spoolKey(queueReader, page))) return false;
      }
      return true;
    });
    await this.spool.flush();
  }

  /** Runs `spoolOnce` until it says that it read everything, and takes back what it spooled otherwise. */
  private async untilWhole(key: string, spoolOnce: (attempt: number) => Promise<boolean>) {
    const { spool, count } = this;
    const start = spool.size;
    const outrun = () =>
      new ConflictError(
        `Writers kept changing ${key} faster than the dump could read it; run it again when they are less busy.`,
      );
    for (let attempt = 1; !(await spoolOnce(attempt)); attempt++) {
      await spool.rewind(start);
      this.count = count;
      await awaitRetry(attempt, ATTEMPTS, outrun);
    }
  }

  /** False if the key went away or was replaced between two steps. */
  private async spoolKey(reader: KeyReader, first: KeyPage): Promise<boolean> {
    const { type } = first;
    if (!isKeyType(type)) {
      const reason = `It is a ${type}, which no structure stores.`;
      if (type !== 'none') await this.onUnreadable({ key: first.key, reason });
      return true;
    }
    const key = first.key.slice(this.context.keyspace.root.length);
    let part = 0;
    for await (const page of reader.pagesFrom(first)) {
      if (page.type !== type) return false;
      for (const linked of page.linked) if (!(await this.spoolKey(reader, linked))) return false;
      const lines = divide(type, page.values);
      for (const values of lines) {
        const line: KeyLine = { key, type, values: values.map(rawToJson) };
        if (part++ > 0) line.part = part - 1;
        if (page.cursor !== undefined || values !== lines.at(-1)) line.more = true;
        else if (page.deadline !== null) line.expires = dateToText(page.deadline);
        this.spool.append(JSON.stringify(line));
      }
      if (page.cursor !== undefined) await this.spool.flush();
    }
    this.count++;
    return true;
  }
}
