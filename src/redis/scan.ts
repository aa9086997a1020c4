import type { Connection } from './connection';

export interface ScanOptions {
  readonly match: string;
  /** The COUNT hint. */
  readonly count?: number;
  /** Scans this hash with HSCAN, which replies with field names and values in turn. */
  readonly hash?: string;
  /** Gives Buffers in place of strings. */
  readonly binary?: boolean;
}

/** Escapes text so that, as a SCAN pattern, it matches only itself. */
export function literalPattern(text: string): string {
  return text.replace(/[\\*?[\]]/g, '\\$&');
}

/** The one cursor loop: the non-empty pages of a SCAN of one server, or of an HSCAN. */
export async function* scanPages<Element extends string | Buffer = string>(
  connection: Connection,
  { match, count = 1000, hash, binary = false }: ScanOptions,
): AsyncGenerator<Element[]> {
  let cursor = '0';
  do {
    const args = [cursor, 'MATCH', match, 'COUNT', String(count)];
    const reply = await (hash === undefined
      ? connection.call('scan', args, binary)
      : connection.call('hscan', [hash, ...args], binary));
    const [next, page] = reply as [Element, Element[]];
    cursor = next.toString();
    if (page.length > 0) yield page;
  } while (cursor !== '0');
}

/** The keys that match a pattern, from every primary, a page at a time. A key may come twice. */
export async function* scanKeys(connection: Connection, pattern: string): AsyncGenerator<string[]> {
  // The client adds its `keyPrefix` to keys, but not to patterns, and leaves it in replies.
  const { keyPrefix } = connection.driver;
  const match = literalPattern(keyPrefix) + pattern;
  for (const primary of connection.primaries()) {
    for await (const keys of scanPages(primary, { match })) {
      yield keys.map((key) => key.slice(keyPrefix.length));
    }
  }
}
