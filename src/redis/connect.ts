import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { ConnectionError, ValidationError } from '../common/errors';
import { stalledSince, startTimeout } from '../common/stalls';
import { loadedFakeTimers, monotonicNow } from '../common/timers';
import type { Driver } from './driver';
import { IoredisDriver } from './ioredis-driver';
import { connectError } from './ioredis-errors';
import { fakeTicksHint, withRealTicks } from './real-ticks';

/** An ioredis 5 or 6 client: standalone, Sentinel or Cluster. */
export interface RedisClient {
  readonly status: string;
  readonly isCluster: boolean;
  pipeline(): unknown;
}

/** A `redis://` or `rediss://` URL, ioredis options, or a client that stays the caller's. */
export type RedisTarget = string | RedisOptions | RedisClient;

const reconnectDelay = (attempt: number) => Math.min(attempt * 25, 500);

const OWNED_CLIENT_OPTIONS = {
  lazyConnect: true,
  retryStrategy: reconnectDelay,
  // Lost commands fail at once: the store decides what to send again.
  maxRetriesPerRequest: 0,
  disconnectTimeout: 100,
} satisfies RedisOptions;

/** Resolves when the client is ready, and rejects at its first error or after `timeout`. */
function whenReady(client: Redis | Cluster, timeout: number, hint = ''): Promise<void> {
  if (client.status === 'ready') return Promise.resolve();
  if (client.status === 'end') {
    return Promise.reject(new ConnectionError('The Redis client is closed; pass an open one.'));
  }
  return new Promise((resolve, reject) => {
    const finish = (error?: unknown) => {
      cancel();
      client.off('ready', finish).off('error', onError);
      if (error) reject(connectError(error, hint));
      else resolve();
    };
    const since = monotonicNow();
    // A stall also trips the client's own timeout, after which it connects again.
    const onError = (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ETIMEDOUT' || !stalledSince(since)) finish(error);
    };
    const cancel = startTimeout(() => finish(new Error(`no answer in ${timeout} ms`)), timeout);
    client.on('ready', finish).on('error', onError);
    if (client.status === 'wait') client.connect().catch(() => undefined);
  });
}

/** Makes and connects a client that the store owns, and so closes. */
async function openOwned<C extends Redis | Cluster>(make: () => C, timeout: number): Promise<C> {
  const client = withRealTicks(make);
  client.on('error', () => undefined); // commands report their own failures
  try {
    await whenReady(client, timeout);
    return client;
  } catch (error) {
    client.disconnect();
    throw error;
  }
}

async function isClusterNode(client: Redis, timeout: number): Promise<boolean> {
  let cancel!: () => void;
  const late = new Promise<string>(
    (resolve) => (cancel = startTimeout(() => resolve(''), timeout)),
  );
  const info = await Promise.race([client.info('cluster').catch(() => ''), late]);
  cancel();
  return info.includes('cluster_enabled:1');
}

function createClient(target: string | RedisOptions): Redis {
  if (typeof target !== 'string') return new Redis({ ...OWNED_CLIENT_OPTIONS, ...target } as never);
  if (!/^rediss?:\/\//.test(target) || !URL.canParse(target)) {
    throw new ValidationError(
      'redis is not a redis:// or rediss:// URL; percent-encode any special characters in it.',
    );
  }
  return new Redis(target, OWNED_CLIENT_OPTIONS);
}

/** Connects, or adopts the user's client. An address of a Cluster node opens the whole Cluster. */
export async function connect(target: RedisTarget, timeout: number): Promise<Driver> {
  if (!target || (typeof target !== 'string' && typeof target !== 'object')) {
    throw new ValidationError('redis must be a URL, ioredis options or an ioredis client.');
  }
  if (loadedFakeTimers) {
    throw new ConnectionError(
      'Keywright was loaded while node:timers was mocked, so its retries and timeouts would never fire; import it before you enable the mock timers.',
    );
  }
  if (typeof target === 'object' && 'pipeline' in target) {
    const client = target as Redis | Cluster;
    await whenReady(client, timeout, fakeTicksHint());
    if (!client.isCluster && (await isClusterNode(client as Redis, timeout))) {
      throw new ConnectionError('The server is a Cluster node; pass a Cluster client or a URL.');
    }
    return new IoredisDriver(client, false);
  }
  const client = await openOwned(() => createClient(target), timeout);
  if (!(await isClusterNode(client, timeout))) return new IoredisDriver(client, true);
  client.disconnect();
  const { host, port, username, password, tls, keyPrefix } = client.options;
  const cluster = () =>
    new Cluster([{ host, port }], {
      lazyConnect: true,
      clusterRetryStrategy: reconnectDelay,
      keyPrefix,
      redisOptions: { username, password, tls },
    });
  return new IoredisDriver(await openOwned(cluster, timeout), true);
}
