// Without the search module redis-om keeps no index, so it finds records by id only.
import { createClient } from 'redis';
import { Repository, Schema } from 'redis-om';
import { shapes } from '../workloads/shapes.js';

const TYPES = { string: 'string', int: 'number', boolean: 'boolean', date: 'date' };

export async function open({ redis, shape, ttl }) {
  const client = await createClient({ url: redis.url }).connect();
  const definition = Object.fromEntries(
    shapes[shape].map(({ name, type }) => [name, { type: TYPES[type] }]),
  );
  const users = new Repository(new Schema('user', definition, { dataStructure: 'HASH' }), client);
  const save = (id, record) =>
    ttl ? Promise.all([users.save(id, record), users.expire(id, ttl)]) : users.save(id, record);

  return {
    insert: (record) => save(String(record.id), record),
    async get(id) {
      const user = await users.fetch(String(id));
      return user.id === undefined ? null : user;
    },
    getMany: (ids) => users.fetch(ids.map(String)),
    async setScore(id, score) {
      const user = await users.fetch(String(id));
      user.score = score;
      return save(String(id), user);
    },
    patchReadsFirst: true,
    patch: async (id, values) =>
      save(String(id), Object.assign(await users.fetch(String(id)), values)),
    delete: (id) => users.remove(String(id)),
  };
}
