import { setTimeout as sleep } from 'node:timers/promises';
import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { startProxy } from '../../support/proxy';
import { standaloneUrl, startRedis, until } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';

/** The cache's promise for the writes of others, and a little for the timer's rounding. */
export const staleWindow = () => sleep(102);

export function defineUser(options: object = {}, cache: object | null = { max: 100 }) {
  @Entity('user', { ...options, ...(cache && { cache }) } as never)
  class User {
    @PrimaryKey({ type: Number, tag: 1 }) id: number;
    @Index({ unique: true }) @Field({ type: String, tag: 2 }) email: string;
    @Field({ type: String, tag: 3 }) name: string;
    @Field({ type: [String], tag: 4 }) tags: string[] = [];
  }
  return User;
}

export const user = (id: number, name = 'old') => ({ id, email: `${id}@x`, name, tags: ['a'] });

export async function openStore(redis, entities, options = {}) {
  const store = await Store.open({ redis, entities, ...options });
  afterTest(() => store.close());
  return store;
}

export async function ownServer(options?) {
  const server = await startRedis(options);
  afterTest(() => server.stop());
  return server;
}

/** Whether a call ends within this turn of the event loop, which none that goes to Redis can. */
export async function isHit(read: () => Promise<unknown>): Promise<boolean> {
  let done = false;
  const reading = read().then(() => (done = true));
  for (let step = 0; step < 100 && !done; step++) await undefined;
  const hit = done;
  await reading;
  return hit;
}

export const untilCached = (read: () => Promise<unknown>) =>
  until('the read is a hit', () => isHit(read), 20_000);

/** A store with the cache behind a proxy, and one without that writes beside it. User 1 exists. */
export async function proxied(entity = {}, policy = {}) {
  const box = await sandbox();
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const [User, Plain] = [defineUser(entity), defineUser(entity, null)];
  const other = (await box.open([Plain])).repository(Plain);
  await other.insert(user(1));
  const store = await openStore(proxy.url, [User], { prefix: box.prefix, policy });
  const requests: string[] = [];
  proxy.rewrite((request) => !requests.push(request), String);
  return { ...box, proxy, requests, store, User, users: store.repository(User), other };
}
