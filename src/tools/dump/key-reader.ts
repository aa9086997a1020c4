/** Reads keys by their Redis type, in steps that are bounded in elements and in bytes. */
import type { Connection } from '../../redis/connection';
import type { Argument } from '../../redis/driver';
import { keyScript } from './key-script';

/** What one step read of a key. */
export interface KeyPage {
  readonly key: string;
  /** A Redis type, `none`, or `shifted`. */
  readonly type: string;
  readonly deadline: number | null;
  readonly values: Buffer[];
  /** Where the next step goes on. Undefined once all is read. */
  readonly cursor: string | undefined;
  /** The first pages of the keys that these members of a sorted set name. */
  readonly linked: KeyPage[];
}

type PageReply = [number, Buffer | null, Buffer, number, Buffer | number | null, Buffer[]];

/** The script's arguments for each mode. Both have room for 5,000 entries, or as many messages. */
const MODES = {
  plain: ['10001', String(4 * 1024 * 1024), 'plain'],
  linked: ['15001', String(16 * 1024 * 1024), 'linked'],
};
const STEP_KEYS = 250;
/** How many values mark the place up to which a list or a sorted set has been read. */
const MARK_VALUES = 8;

export class KeyReader {
  /** In the mode `linked`, the member `m` of the sorted set `s` names the key `s:m`. */
  constructor(
    private readonly connection: Connection,
    private readonly mode: keyof typeof MODES = 'plain',
  ) {}

  /** The first page of each of some keys of one hashtag, a step at a time. `linked` takes one step. */
  async *firstPages(keys: readonly string[]): AsyncGenerator<KeyPage[]> {
    for (let at = 0; at < keys.length;) {
      const pages = await this.run(keys.slice(at, at + STEP_KEYS));
      at += pages.length;
      yield pages;
    }
  }

  async firstPage(key: string): Promise<KeyPage> {
    return (await this.run([key]))[0];
  }

  /** A first page and those after it. If the key went away or was replaced, the last has another type. */
  async *pagesFrom(first: KeyPage): AsyncGenerator<KeyPage> {
    let page = first;
    yield page;
    while (page.cursor !== undefined && page.type === first.type) {
      const indexed = page.type === 'list' || this.mode === 'linked';
      const mark = indexed ? page.values.slice(-MARK_VALUES) : [];
      [page] = await this.run([page.key], [page.cursor, ...mark]);
      yield page;
    }
  }

  private async run(keys: readonly string[], resume: Argument[] = []): Promise<KeyPage[]> {
    const args = ['', String(keys.length), ...keys, ...MODES[this.mode], ...resume];
    const replies = (await this.connection.evaluate(keyScript, args, true)) as PageReply[];
    const pages: KeyPage[] = [];
    const linked: KeyPage[] = [];
    for (const [position, member, type, deadline, cursor, values] of replies) {
      const key = keys[position - 1];
      (member ? linked : pages).push({
        key: member ? `${key}:${member.toString()}` : key,
        type: type.toString(),
        deadline: deadline < 0 ? null : deadline,
        values,
        cursor: cursor?.toString(),
        linked: member ? [] : linked.splice(0),
      });
    }
    return pages;
  }
}
