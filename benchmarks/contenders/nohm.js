import { once } from 'node:events';
import { createRequire } from 'node:module';
import nohmPackage from 'nohm';
import { shapes } from '../workloads/shapes.js';

// nohm's manual finds its own version of node-redis over 20% faster than ioredis.
const { createClient } = createRequire(createRequire(import.meta.url).resolve('nohm'))('redis');
const { Nohm } = nohmPackage;

const TYPES = {
  string: 'string',
  int: 'integer',
  boolean: 'boolean',
  date: 'timestamp',
  object: 'json',
};

export async function open({ redis, shape }) {
  const client = createClient(redis.url);
  await once(client, 'ready');
  Nohm.setPrefix(redis.prefix);
  Nohm.setClient(client);

  const fields = shapes[shape].filter(({ name }) => name !== 'id');
  const dates = fields.filter(({ type }) => type === 'date').map(({ name }) => name);
  const User = Nohm.model('user', {
    properties: Object.fromEntries(
      fields.map(({ name, type, index }) => [
        name,
        { type: TYPES[type], ...(index && { [index === 'unique' ? 'unique' : 'index']: true }) },
      ]),
    ),
    idGenerator() {
      return this.chosenId;
    },
  });
  // The static finders build a model for each call; one instance can serve them all.
  const finder = new User();

  async function get(id) {
    try {
      const record = await new User().load(id);
      for (const name of dates) record[name] = new Date(Number(record[name]));
      return record;
    } catch (error) {
      if (error.message === 'not found') return null;
      throw error;
    }
  }

  const getAll = (ids) => Promise.all(ids.map(get));

  return {
    get,
    insert({ id, ...values }) {
      for (const name of dates) values[name] = values[name].getTime();
      const user = new User();
      user.chosenId = id;
      user.property(values);
      return user.save();
    },
    async getByEmail(email) {
      const [id] = await finder.find({ email });
      return id === undefined ? null : get(id);
    },
    async setScore(id, score) {
      const user = await User.load(id);
      user.property('score', score);
      return user.save();
    },
    patchReadsFirst: true,
    async patch(id, values) {
      const user = await User.load(id);
      user.property(values);
      return user.save();
    },
    delete: (id) => User.remove(id),
    countByCountry: async (country) => (await finder.find({ country })).length,
    topByCountry: async (country, limit) =>
      getAll((await finder.find({ country })).slice(0, limit)),
    topByScore: (min, limit) => finder.find({ score: { min, limit } }).then(getAll),
  };
}
