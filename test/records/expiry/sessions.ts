import { Redis } from 'ioredis';
import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { startRedis } from '../../support/servers';
import { afterTest } from '../../support/store';

export const DAY = 86_400;

export function defineSession(options = {}, name = 'session') {
  @Entity(name, { ttl: DAY, ...options })
  class Session {
    @PrimaryKey id: number;
    @Index({ unique: true }) token: string;
    @Index() user: number;
    @Field() data: string;
  }
  return Session;
}

export const rows = (from: number, length: number) =>
  Array.from({ length }, (_, i) => from + i).map((id) => ({
    id,
    token: `token-${id}`,
    user: id % 100,
    data: 'x'.repeat(200),
  }));

/** A server that ends with the test, and readings of it. */
export async function ownRedis(...args: string[]) {
  const server = await startRedis({ args });
  afterTest(() => server.stop());
  const client = new Redis(server.url);
  afterTest(() => client.disconnect());
  const count = async (pattern: string) => (await client.keys(pattern)).length;
  const stat = async (name: string) =>
    Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(await client.info())[1]);
  return {
    server,
    client,
    stat,
    records: (name = 'session') => count(`{${name}*}:id:*`),
    notes: (name = 'session') => count(`{${name}*}:meta:note:*`),
    /** How many commands the server ran during some work. */
    async commands(work: () => Promise<unknown>) {
      const before = await stat('total_commands_processed');
      await work();
      return (await stat('total_commands_processed')) - before - 1;
    },
    async open(entities, options = {}) {
      const store = await Store.open({ redis: server.url, entities, ...options });
      afterTest(() => store.close());
      return store;
    },
  };
}

/** A store's sweeper of its first entity. */
export const sweeperOf = (store) => store.sessions.tables[0].sweeper;
