import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { startRedis } from '../support/servers';
import { afterTest } from '../support/store';

@Entity('user')
export class User {
  @PrimaryKey id: number;
  @Index({ unique: true }) @Field({ optional: true }) email?: string;
  @Index() score: number = 0;
  @Field({ optional: true }) note?: string;
}

/** A server that ends with the test. */
export async function ownServer(options = {}) {
  const server = await startRedis(options);
  afterTest(() => server.stop());
  return server;
}

export async function openUsers(redis, policy = {}) {
  const store = await Store.open({ redis, prefix: 'shop', entities: [User], policy });
  afterTest(() => store.close());
  return { store, users: store.repository(User) };
}
