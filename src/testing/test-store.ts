import { randomBytes } from 'node:crypto';
import { checkOptions } from '../common/options';
import { resolvePolicy } from '../common/policy';
import { Keyspace } from '../engine/keys/keyspace';
import type { RedisTarget } from '../redis/connect';
import { Store, STORE_OPTIONS, type StoreOptions } from '../store';
import { borrowServer } from './borrowed-server';
import { startOwnServer } from './own-server';

/** The options of `Store.open`, of which `redis` is optional. */
export interface TestStoreOptions extends Omit<StoreOptions, 'redis' | 'prefix'> {
  /** A server that is running already. Without it the store starts the `redis-server` on PATH. */
  redis?: RedisTarget | undefined;
  /** What the store's own, random prefix starts with. */
  prefix?: string | undefined;
}

/** A store whose data is gone after `close()`. */
export interface TestStore extends Store {
  /** Where its data is. With these, `Store.open` or Nest's `forRoot` opens the same data. */
  readonly connection: { readonly redis: RedisTarget; readonly prefix: string };
}

/** Opens an empty store on a real Redis. Nothing of it outlasts `close()`, or else this process. */
export async function createTestStore(options: TestStoreOptions = {}): Promise<TestStore> {
  checkOptions(options, STORE_OPTIONS, { label: 'createTestStore' });
  const prefix = `${new Keyspace(options.prefix).root}test-${randomBytes(8).toString('hex')}`;
  const { redis, release } =
    options.redis === undefined
      ? await startOwnServer()
      : await borrowServer(options.redis, prefix, resolvePolicy(options.policy));

  let store: Store;
  try {
    store = await Store.open({ ...options, redis, prefix });
  } catch (error) {
    // The error of `open` is the one to report. What stays now goes when the process ends.
    await release().catch(() => undefined);
    throw error;
  }
  const closeStore = store.close.bind(store);
  let closing: Promise<void> | undefined;
  return Object.assign(store, {
    connection: { redis, prefix },
    close: () => (closing ??= closeStore().finally(release)),
  });
}
