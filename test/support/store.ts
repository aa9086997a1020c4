import { Store } from 'keywright';
import { connect, uniquePrefix } from './servers';

const cleanUps = [];

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** Runs after the current test. */
export function afterTest(cleanUp) {
  cleanUps.push(cleanUp);
}

/** Every key under a prefix, in order. */
export async function keysUnder(client, prefix) {
  const keys = new Set<string>();
  for (const node of client.isCluster ? client.nodes('master') : [client]) {
    for await (const some of node.scanStream({ match: `${prefix}:*`, count: 5000 })) {
      for (const key of some) keys.add(key);
    }
  }
  return [...keys].sort();
}

/**
 * A prefix of its own on a shared server. `open` gives a store there, each with its own connection.
 * After the test the stores are closed and the keys removed.
 */
export async function sandbox(topology = 'standalone') {
  const prefix = uniquePrefix();
  const client = connect(topology as never) as any;
  await client.ping();
  afterTest(async () => {
    await Promise.all((await keysUnder(client, prefix)).map((key) => client.unlink(key)));
    client.disconnect();
  });
  return {
    prefix,
    client,
    keys: () => keysUnder(client, prefix),
    async open(entities, options = {}) {
      const redis = connect(topology as never);
      afterTest(() => redis.disconnect());
      const store = await Store.open({ redis, prefix, entities, ...options });
      afterTest(() => store.close());
      return store;
    },
  };
}
