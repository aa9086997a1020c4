import { requireBuilt, requireProject } from '../harness/project.js';
import { sum } from '../harness/statistics.js';
import { Card, Mail, shopOf, Wallet } from '../workloads/orders.js';

const keywright = requireBuilt('index');
const { DeletedAt, Entity, Field, Index, ManyToMany, ManyToOne, OneToMany, PrimaryKey } = keywright;
const { mapOf, oneOf, recordOf, setOf, Store } = keywright;

const key = () => PrimaryKey({ type: 'int' });
const text = (options) => Field({ type: String, ...options });

/** Applies each property's decorator as compiled TypeScript would. */
function decorate(Class, properties) {
  for (const [name, decorator] of Object.entries(properties)) decorator(Class.prototype, name);
}

const PLAIN = {
  shop: Field({ type: 'int' }),
  id: key(),
  email: text(),
  secret: text(),
  status: text(),
  total: Field({ type: 'int' }),
  comment: text(),
  notes: Field({ type: 'json' }),
  labels: Field({ type: [String] }),
  payment: Field({ type: () => Card }),
};

const CHANGES = {
  hidden: { secret: text({ hidden: true }) },
  'soft-delete': { deletedAt: DeletedAt() },
  decimal: { total: Field({ type: 'decimal', scale: 2 }) },
  transformer: {
    email: text({ transformer: { to: (mail) => mail.address, from: (to) => new Mail(to) } }),
  },
  map: { notes: Field({ type: mapOf(String) }) },
  record: { notes: Field({ type: recordOf(String) }) },
  set: { labels: Field({ type: setOf(String) }) },
  union: { payment: Field({ type: oneOf({ card: () => Card, wallet: () => Wallet }) }) },
  'composite-key': { shop: key() },
};

/** Links orders to products through lines. Returns the two further entities. */
function addProducts(Order) {
  class Product {}
  class Line {}
  decorate(Product, { id: key(), name: text() });
  decorate(Line, {
    id: key(),
    orderId: Field({ type: 'int' }),
    productId: Field({ type: 'int' }),
    order: ManyToOne(() => Order, { by: 'orderId' }),
    product: ManyToOne(() => Product, { by: 'productId' }),
  });
  decorate(Order, {
    lines: OneToMany(() => Line, { by: 'orderId' }),
    products: ManyToMany(() => Product, { through: () => Line }),
  });
  Entity('product')(Product);
  Entity('line')(Line);
  return [Product, Line];
}

/** Adds up `MEMORY USAGE`, since the features differ by less than the noise in `used_memory`. */
async function storedBytes(url) {
  const client = new (requireProject('ioredis').Redis)(url);
  try {
    const keys = await client.keys('*');
    return sum(await Promise.all(keys.map((key) => client.memory('USAGE', key, 'SAMPLES', 0))));
  } finally {
    client.disconnect();
  }
}

/** Settings: `feature`, the name of the one feature that the order uses, if any. */
export async function open({ redis, feature }) {
  class Order {}
  decorate(Card, { holder: text(), last4: text() });
  decorate(Wallet, { account: text() });
  decorate(Order, { ...PLAIN, ...CHANGES[feature] });
  Index('email', { unique: true })(Order);
  if (feature === 'partial-index') Index('total', { where: { status: 'open' } })(Order);
  else Index(['status', 'total'])(Order);
  Entity('order')(Order);
  const entities = [Order, ...(feature === 'many-to-many' ? addProducts(Order) : [])];
  const store = await Store.open({ redis: redis.url, prefix: redis.prefix, entities });
  const [orders, products, lines] = entities.map((entity) => store.repository(entity));
  const idOf = (id) => (feature === 'composite-key' ? { shop: shopOf(id), id } : id);
  return {
    orders,
    products,
    lines,
    idOf,
    storedBytes: () => storedBytes(redis.url),
    insert: (order) => orders.insert(order),
    delete: (id) => orders.delete(idOf(id)),
  };
}
