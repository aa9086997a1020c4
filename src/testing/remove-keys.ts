import type { Connection } from '../redis/connection';
import { literalPattern, scanKeys } from '../redis/scan';

/** Removes every key under a prefix. Each has its own command, as their hashtags differ. */
export async function removeKeys(connection: Connection, prefix: string): Promise<void> {
  for await (const keys of scanKeys(connection, `${literalPattern(prefix)}:*`)) {
    await Promise.all(keys.map((key) => connection.call('unlink', [key])));
  }
}
