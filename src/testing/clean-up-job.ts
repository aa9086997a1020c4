/** Tells another process which keys to remove, and how to reach their server. */
import type { RedisTarget } from '../redis/connect';

export const JOB_VARIABLE = 'KEYWRIGHT_CLEAN_UP';

export interface CleanUpJob {
  readonly redis: RedisTarget;
  readonly prefix: string;
}

interface Client {
  readonly isCluster: boolean;
  readonly options: object;
  nodes(): Client[];
}

/** The ioredis options that say where a server is, and how to log in. */
const ADDRESS_OPTIONS = new Set([
  ...['host', 'port', 'path', 'family', 'db', 'username', 'password', 'tls', 'natMap'],
  ...['name', 'sentinels', 'sentinelUsername', 'sentinelPassword', 'sentinelTLS'],
  'enableTLSForSentinelMode',
]);

function optionsOf(target: object): object {
  if (!('pipeline' in target)) return target;
  const client = target as unknown as Client;
  // The address of one node opens the whole Cluster.
  return (client.isCluster ? client.nodes()[0] : client).options;
}

/** The job as text. A client must be connected. */
export function encodeJob(target: RedisTarget, keyPrefix: string, prefix: string): string {
  if (typeof target === 'string') return JSON.stringify({ redis: target, prefix });
  const address = Object.entries(optionsOf(target)).filter(([name]) => ADDRESS_OPTIONS.has(name));
  return JSON.stringify({ redis: { ...Object.fromEntries(address), keyPrefix }, prefix });
}

export function decodeJob(text: string): CleanUpJob {
  // Certificates may be Buffers.
  const revive = (_name: string, value: { type?: unknown; data: number[] } | null) =>
    value?.type === 'Buffer' ? Buffer.from(value.data) : value;
  return JSON.parse(text, revive) as CleanUpJob;
}
