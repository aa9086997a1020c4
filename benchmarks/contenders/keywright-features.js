import { requireBuilt } from '../harness/project.js';
import { COUNTRIES, shapes } from '../workloads/shapes.js';
import { clientOf, defineClass } from './keywright.js';

const keywright = requireBuilt('index');
const { Entity, ManyToOne, PrimaryKey, Store } = keywright;

const HOOKS = ['Insert', 'Update', 'Delete'].flatMap((write) => [
  `Before${write}`,
  `After${write}`,
]);

/** Every hook, each of which does nothing. */
function addHooks(User) {
  for (const name of [...HOOKS, 'AfterLoad']) {
    Object.defineProperty(User.prototype, name, { value: () => undefined });
    keywright[name](User.prototype, name);
  }
}

/** Makes each user the child of its country. */
function addParent(User) {
  class Country {}
  PrimaryKey({ type: String })(Country.prototype, 'code');
  Entity('country')(Country);
  ManyToOne(() => Country, { by: 'country' })(User.prototype, 'homeland');
  return Country;
}

/** Settings: `hooks`, `relation`, and `entity`, the options of `@Entity`. */
export async function open({ redis, shape, hooks, relation, entity }) {
  const User = defineClass(shapes[shape]);
  if (hooks) addHooks(User);
  const parents = relation ? [addParent(User)] : [];
  Entity('user', entity)(User);
  const entities = [User, ...parents];
  const store = await Store.open({ redis: redis.url, prefix: redis.prefix, entities });
  const users = store.repository(User);
  if (!relation) return clientOf(store, users);
  await store.repository(parents[0]).insertMany(COUNTRIES.map((code) => ({ code })));
  const include = ['homeland'];
  return {
    ...clientOf(store, users),
    get: (id) => users.findById(id, { include }),
    topByCountry: (country, limit) => users.find({ where: { country }, limit, include }),
  };
}
