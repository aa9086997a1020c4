import type { Connection } from './connection';
import { replyCode } from './errors';

/** The fields of a reply to INFO or CLUSTER INFO. */
export interface Info {
  get(name: string): string | undefined;
}

export function parseInfo(text: string): Info {
  return { get: (name) => new RegExp(`^${name}:(.*)$`, 'm').exec(text)?.[1] };
}

/** Parses a reply to INFO; undefined if the user may not run INFO. */
export async function infoOf(reply: Promise<unknown>): Promise<Info | undefined> {
  try {
    return parseInfo(String(await reply));
  } catch (error) {
    const code = replyCode(error) ?? replyCode((error as Error).cause);
    if (code === 'NOPERM' || code === 'ERR') return undefined;
    throw error;
  }
}

/** One section of INFO from each primary; undefined where the user may not run INFO. */
export function readInfo(connection: Connection, section: string): Promise<(Info | undefined)[]> {
  return Promise.all(connection.primaries().map((one) => infoOf(one.call('info', [section]))));
}
