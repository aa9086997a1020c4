import type { Connection } from './connection';

/** Text as a SCAN pattern that matches only itself. */
export function literalPattern(text: string): string {
  return text.replace(/[\\*?[\]]/g, '\\$&');
}

/** The keys that match a pattern, from every primary, a step at a time. A key may come twice. */
export async function* scanKeys(connection: Connection, pattern: string): AsyncGenerator<string[]> {
  const { keyPrefix } = connection.driver;
  const match = literalPattern(keyPrefix) + pattern;
  for (const primary of connection.primaries()) {
    let cursor = '0';
    do {
      const reply = await primary.call('scan', [cursor, 'MATCH', match, 'COUNT', '1000']);
      const [next, keys] = reply as [string, string[]];
      cursor = next;
      if (keys.length > 0) yield keys.map((key) => key.slice(keyPrefix.length));
    } while (cursor !== '0');
  }
}
