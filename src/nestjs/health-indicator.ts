import { Inject, Injectable } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { Connection } from '../redis/connection';
import type { Store } from '../store';
import { getStoreToken } from './tokens';

/** The options of `pingCheck`. */
export interface PingCheckOptions {
  /** The name of the store to check. */
  store?: string;
  /** Milliseconds to wait for Redis. 1,000 by default. */
  timeout?: number;
}

type Health = { status: 'up' } | { status: 'down'; message: string };

const down = (message: string): Health => ({ status: 'down', message });

async function probe(connection: Connection): Promise<Health> {
  if (connection.driver.cluster) {
    const info = String(await connection.call('cluster', ['info']));
    if (!info.includes('cluster_slots_ok:16384')) return down('Some Cluster slots are not served.');
  } else {
    await connection.call('ping', []);
  }
  return { status: 'up' };
}

/** A Terminus health indicator. Its results are plain data, so it never loads Terminus. */
@Injectable()
export class KeywrightHealthIndicator {
  constructor(@Inject(ModuleRef) private readonly moduleRef: ModuleRef) {}

  /** Up if Redis answers in time; a Cluster must also report that every slot is served. */
  async pingCheck<Key extends string>(
    key: Key,
    { store, timeout = 1000 }: PingCheckOptions = {},
  ): Promise<Record<Key, Health>> {
    const { context } = this.moduleRef.get<Store>(getStoreToken(store), { strict: false });
    const health = await probe(new Connection(context.connection.driver, timeout)).catch(() =>
      down(`Redis did not answer within ${timeout} ms.`),
    );
    return { [key]: health } as Record<Key, Health>;
  }
}
