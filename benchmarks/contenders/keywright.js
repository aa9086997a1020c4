import { requireBuilt, requireProject } from '../harness/project.js';
import { shapes } from '../workloads/shapes.js';

const TYPES = { string: String, int: 'int', boolean: Boolean, date: Date };

/** Applies the decorators as compiled TypeScript would. */
export function defineClass(fields, uniqueOptions, build) {
  const { Field, Index, PrimaryKey } = requireBuilt('index', build);
  class User {}
  for (const [position, { name, type, index, fields: inner }] of fields.entries()) {
    const Inner = inner && defineClass(inner, undefined, build);
    const options = { type: Inner ? () => Inner : TYPES[type], tag: position + 1 };
    (name === 'id' ? PrimaryKey : Field)(options)(User.prototype, name);
    if (index === 'unique') Index({ unique: true, ...uniqueOptions })(User.prototype, name);
    else if (index) Index()(User.prototype, name);
  }
  return User;
}

/**
 * Settings: `entity`, the options of `@Entity`; `unique`, those of each unique `@Index`; `build`,
 * the folder of another build; and `prefix`, in place of the usual one.
 */
export async function open({ redis, shape, ttl, entity, unique, build, prefix }) {
  const { Entity, Store } = requireBuilt('index', build);
  const User = defineClass(shapes[shape], unique, build);
  Entity('user', { ...entity, ...(ttl && { ttl }) })(User);
  const store = await Store.open({
    redis: redis.url ?? new (requireProject('ioredis').Cluster)(redis.nodes),
    prefix: prefix ?? redis.prefix,
    entities: [User],
  });
  return { ...clientOf(store, store.repository(User)), User };
}

/** The calls that the records workload makes, on any repository of users. */
export function clientOf(store, repository) {
  return {
    store,
    repository,
    insert: (record) => repository.insert(record),
    insertMany: (records) => repository.insertMany(records),
    get: (id) => repository.findById(id),
    getMany: (ids) => repository.findByIds(ids),
    getByEmail: (email) => repository.findOne({ where: { email } }),
    setScore: (id, score) => repository.update(id, { score }),
    patch: (id, values) => repository.update(id, values),
    delete: (id) => repository.delete(id),
    countByCountry: (country) => repository.count({ where: { country } }),
    topByCountry: (country, limit) => repository.find({ where: { country }, limit }),
    topByScore: (gte, limit) =>
      repository.find({ where: { score: { gte } }, orderBy: { score: 'asc' }, limit }),
  };
}
