import 'reflect-metadata';
import { Entity, Primary, Property, Redisk, Unique } from 'redisk';
import { shapes } from '../workloads/shapes.js';

const TYPES = { string: String, int: Number, boolean: Boolean, date: Date };

function defineClass(fields) {
  class User {}
  for (const { name, type, index } of fields) {
    // Redisk sees that a record is missing only if its id is text.
    Reflect.defineMetadata(
      'design:type',
      name === 'id' ? String : TYPES[type],
      User.prototype,
      name,
    );
    Property({ indexed: index === 'equality' || index === 'range' })(User.prototype, name);
    if (index === 'unique') Unique()(User.prototype, name);
  }
  Primary()(User.prototype, 'id');
  // Queries need the list of all ids. Without indexes there are none, so it is spared.
  Entity('user', { canBeListed: fields.some(({ index }) => index) })(User);
  return User;
}

export function open({ redis, shape }) {
  const User = defineClass(shapes[shape]);
  const redisk = Redisk.init({ url: redis.url });
  const get = (id) => redisk.getOne(User, id);
  const findIds = (key, comparator, value, limit) =>
    redisk.listIds(User, { type: 'AND', conditions: [{ key, comparator, value }] }, limit);
  // `list` loads its records one after another. Loading them together is much faster.
  const getAll = (ids) => Promise.all(ids.map(get));

  return {
    get,
    insert: (record) => redisk.save(Object.assign(new User(), record, { id: String(record.id) })),
    getByEmail: (email) => redisk.getOne(User, email, 'email'),
    async setScore(id, score) {
      const user = await get(id);
      user.score = score;
      return redisk.save(user);
    },
    patchReadsFirst: true,
    patch: async (id, values) => redisk.save(Object.assign(await get(id), values)),
    delete: (id) => redisk.delete(User, String(id)),
    countByCountry: async (country) => (await findIds('country', '=', country)).length,
    topByCountry: (country, limit) => findIds('country', '=', country, limit).then(getAll),
    // Redisk's '>' includes the bound, and its index gives the order.
    topByScore: (lowest, limit) => findIds('score', '>', lowest, limit).then(getAll),
  };
}
