// Tenants by hand: each is a hashtag, with a key for each order number and a sorted set of dates.
// Plain calls are sent together by auto-pipelining, and are not validated, guarded or atomic.
import { once } from 'node:events';
import { requireProject } from '../harness/project.js';

const { Cluster, Redis } = requireProject('ioredis');
// ioredis depends on this package, and routes with it.
const slotOf = requireProject('cluster-key-slot');

const FIELDS = ['number', 'created', 'customer', 'product', 'quantity', 'paid'];

/** WATCH needs a connection of its own. The pool grows, so no caller ever waits for one. */
function createPool(cluster) {
  const idle = Object.fromEntries(cluster.slots.map(([master]) => [master, []]));
  return async (key, use) => {
    const [master] = cluster.slots[slotOf(key)];
    const connection = idle[master].pop() ?? new Redis(`redis://${master}`);
    const result = await use(connection);
    idle[master].push(connection);
    return result;
  };
}

export async function open({ redis: { nodes, prefix } }) {
  const redis = new Cluster(nodes, { enableAutoPipelining: true });
  await once(redis, 'ready');
  const withConnection = createPool(redis);

  const orderKey = (tenant, id) => `${prefix}:{${tenant}}:order:id:${id}`;
  const numberKey = (tenant, number) => `${prefix}:{${tenant}}:order:number:${number}`;
  const createdKey = (tenant) => `${prefix}:{${tenant}}:order:created`;
  const stockKey = (tenant, id) => `${prefix}:{${tenant}}:stock:id:${id}`;

  async function get(tenantId, id) {
    const values = await redis.hmget(orderKey(tenantId, id), FIELDS);
    const [number, created, customer, product, quantity, paid] = values;
    if (number === null) return null;
    return {
      tenantId,
      id: Number(id),
      number,
      created: new Date(Number(created)),
      customer,
      product: Number(product),
      quantity: Number(quantity),
      paid: paid === '1',
    };
  }

  /** `target` is the client or a MULTI. */
  function write(target, tenant, { id, number, created, customer, product, quantity, paid }) {
    const fields = { number, created: Number(created), customer, product, quantity, paid: +paid };
    return [
      target.hset(orderKey(tenant, id), fields),
      target.set(numberKey(tenant, number), id),
      target.zadd(createdKey(tenant), fields.created, id),
    ];
  }

  /** Two round trips: WATCH with the read, and MULTI with the writes. */
  function placeOrder(tenant, order) {
    const key = stockKey(tenant, order.product);
    return withConnection(key, async (connection) => {
      for (;;) {
        const [, [, left]] = await connection.pipeline().watch(key).hget(key, 'left').exec();
        if (Number(left) < order.quantity) throw new Error('Out of stock.');
        const multi = connection.multi().hset(key, 'left', left - order.quantity);
        write(multi, tenant, order);
        if (await multi.exec()) return;
      }
    });
  }

  return {
    get,
    insert: (tenant, order) => Promise.all(write(redis, tenant, order)),
    async getByNumber(tenant, number) {
      const id = await redis.get(numberKey(tenant, number));
      return id === null ? null : get(tenant, id);
    },
    async newest(tenant, limit) {
      const ids = await redis.zrevrange(createdKey(tenant), 0, limit - 1);
      return Promise.all(ids.map((id) => get(tenant, id)));
    },
    addStock: (tenant, id, left) => redis.hset(stockKey(tenant, id), 'left', left),
    stockLeft: async (tenant, id) => Number(await redis.hget(stockKey(tenant, id), 'left')),
    placeOrder,
  };
}
