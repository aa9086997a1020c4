// node-redis with its own client-side cache, and mapping by hand. It takes only text fields.
import { createClient } from 'node-redis';
import { shapes } from '../workloads/shapes.js';

export async function open({ redis: { url, prefix }, shape, records }) {
  const clientSideCache = { maxEntries: records, ttl: 0, evictPolicy: 'LRU' };
  const client = await createClient({ url, RESP: 3, clientSideCache }).connect();
  const names = shapes[shape].map(({ name }) => name);
  const keyOf = (id) => `${prefix}:node-redis:${id}`;
  return {
    insert: (record) => client.hSet(keyOf(record.id), record),
    async get(id) {
      const values = await client.hmGet(keyOf(id), names);
      if (values[0] === null) return null;
      const record = {};
      for (let n = 0; n < names.length; n++) record[names[n]] = values[n];
      return record;
    },
  };
}
