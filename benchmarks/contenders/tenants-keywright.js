import { requireBuilt, requireProject } from '../harness/project.js';

const { Entity, Field, Index, PartitionKey, PrimaryKey, Store } = requireBuilt('index');

/** Applies the decorators as compiled TypeScript would. */
function define(name, fields) {
  class Record {}
  const keys = { tenantId: [PartitionKey({ type: String })], id: [PrimaryKey({ type: 'int' })] };
  for (const [field, decorators] of Object.entries({ ...keys, ...fields })) {
    for (const decorate of decorators) decorate(Record.prototype, field);
  }
  Entity(name, { group: 'sales' })(Record);
  return Record;
}

export async function open({ redis: { nodes, prefix } }) {
  const Order = define('order', {
    number: [Field({ type: String }), Index({ unique: true })],
    created: [Field({ type: Date }), Index()],
    customer: [Field({ type: String })],
    product: [Field({ type: 'int' })],
    quantity: [Field({ type: 'int' })],
    paid: [Field({ type: Boolean })],
  });
  const Stock = define('stock', { left: [Field({ type: 'int' })] });
  const redis = new (requireProject('ioredis').Cluster)(nodes);
  const store = await Store.open({ redis, prefix, entities: [Order, Stock] });

  // Each call makes its scope anew, as a request handler would.
  const orders = (tenant) => store.scope(tenant).repository(Order);
  const stock = (tenant) => store.scope(tenant).repository(Stock);
  const everyOrder = () => store.acrossScopes().repository(Order);
  const newestFirst = { created: 'desc' };
  return {
    redis,
    store,
    get: (tenant, id) => orders(tenant).findById(id),
    insert: (tenant, order) => orders(tenant).insert(order),
    getByNumber: (tenant, number) => orders(tenant).findOne({ where: { number } }),
    newest: (tenant, limit) => orders(tenant).find({ orderBy: newestFirst, limit }),
    addStock: (tenant, id, left) => stock(tenant).insert({ id, left }),
    stockLeft: async (tenant, id) => (await stock(tenant).findById(id)).left,
    placeOrder: (tenant, order) =>
      store.scope(tenant).transaction(async (tx) => {
        const { left } = await tx.repository(Stock).findByIdOrFail(order.product);
        if (left < order.quantity) throw new Error('Out of stock.');
        await tx.repository(Stock).update(order.product, { left: left - order.quantity });
        await tx.repository(Order).insert(order);
      }),
    countAcross: () => everyOrder().count(),
    newestAcross: (limit) => everyOrder().find({ orderBy: newestFirst, limit }),
  };
}
