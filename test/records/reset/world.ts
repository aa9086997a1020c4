import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Cluster, Redis } from 'ioredis';
import { Index, RESET_CHANNEL, Store } from 'keywright';
import { define } from '../../schema/define';
import { uniquePrefix } from '../../support/servers';
import { afterTest } from '../../support/store';

const text = { type: String, optional: true };

/** The class from before the indexes and events. */
export const plainUser = (options = {}) =>
  define({ email: text, city: text }, { name: 'user', ...options });

export const indexedUser = (options = {}) =>
  define(
    { email: [text, Index({ unique: true })], city: [text, Index] },
    { name: 'user', events: true, ...options },
  );

export const item = (schemaVersion?, options = {}) =>
  define({ price: [{ type: Number }, Index] }, { name: 'item', schemaVersion, ...options });

export const toCents = {
  entity: 'item',
  version: 1,
  up: (one) => ({ ...one, price: Math.round(one.price * 100) }),
};

export const user = (id) => ({ id, email: `u${id}`, city: 'Oslo' });
export const range = (count, first = 1) => Array.from({ length: count }, (_, i) => first + i);

/** A prefix on the test's own servers, and the resets that its stores report. */
export function world(servers) {
  const prefix = uniquePrefix();
  const connect = () => {
    const client = servers.length > 1 ? new Cluster(servers) : new Redis(servers[0].url);
    client.on('error', () => {});
    afterTest(() => client.disconnect());
    return client as any;
  };
  const client = connect();
  const resets = [];
  const listener = (message: any) => message.reason === 'schema' && resets.push(message.entity);
  subscribe(RESET_CHANNEL, listener);
  afterTest(() => unsubscribe(RESET_CHANNEL, listener));
  const entry = async (name = 'user') =>
    JSON.parse(await client.get(`${prefix}:{${name}}:meta:schema`));
  return {
    prefix,
    client,
    resets,
    entry,
    names: async () => (await client.smembers(`${prefix}:{_}:meta:entities`)).sort(),
    states: async (name?) =>
      Object.fromEntries((await entry(name)).schema.indexes.map((one) => [one.name, one.state])),
    /** Opens a store, and gives the repository of its first class too. */
    async open(classes, options = {}) {
      const entities = [classes].flat();
      const store = await Store.open({ redis: connect(), prefix, entities, ...options });
      afterTest(() => store.close());
      return { store, records: store.repository(entities[0]) as any };
    },
    /** Copies a server's keys, and gives a function that takes it back to them, with no restart. */
    async snapshot(server = servers[0]) {
      const node = new Redis(server.url);
      afterTest(() => node.disconnect());
      const keys = await node.keys(`${prefix}:*`);
      const values = await Promise.all(keys.map((key) => node.dumpBuffer(key)));
      return async () => {
        await node.flushall();
        await Promise.all(keys.map((key, at) => values[at] && node.restore(key, 0, values[at])));
      };
    },
  };
}

/** Checks that what `indexedUser` declares holds, and that `check` finds only `tolerated` kinds. */
export async function expectDeclared({ store, records }) {
  const id = 900;
  const feed = await records.events();
  await records.insert({ id, email: `new${id}`, city: `City${id}` });
  await expect(records.insert({ id: id + 1, email: `new${id}` })).rejects.toMatchObject({
    name: 'UniqueViolationError',
  });
  for await (const event of feed) {
    expect(event).toMatchObject({ id });
    break;
  }
  expect(await records.find({ where: { city: `City${id}` } })).toMatchObject([{ id }]);
  const { problems } = await store.check();
  expect(problems).toEqual([]);
}
