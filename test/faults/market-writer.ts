/** A process that orders, fights over unique values, counts and reads, each time in some tenant. */
import assert from 'node:assert/strict';
import {
  Customer,
  EMAILS,
  HANDLES,
  Order,
  PRODUCTS,
  Stock,
  TENANTS,
  Tally,
  entities,
  orderNumber,
} from './market';
import { name, random, report, runWriter } from './run-writer';

const LOST_FIGHT = ['UniqueViolationError', 'NotFoundError', 'DuplicateKeyError'];
const ordersSent = new Map<string, number>();

/** The first tenants get more calls than the rest, so that transactions conflict. */
const someTenant = () => TENANTS[random.int(random.pick([3, TENANTS.length]))];

async function order(store) {
  const owner = someTenant();
  ordersSent.set(owner, (ordersSent.get(owner) ?? 0) + 1);
  const id = `${name}.${ordersSent.get(owner)}`;
  const [product, quantity] = [random.int(PRODUCTS), 1 + random.int(5)];
  const number = await store.scope(owner).transaction(async (tx) => {
    const stock = await tx.repository(Stock).findByIdOrFail(product);
    const number = orderNumber(product, stock.orders);
    const changes = { left: stock.left - quantity, orders: stock.orders + 1 };
    await tx.repository(Stock).update(product, changes);
    await tx.repository(Order).insert({ id, owner, number, product, quantity });
    return number;
  });
  report({ order: { owner, id, number, product, quantity } });
}

async function fight(store) {
  const owner = someTenant();
  const scope = store.scope(owner);
  const customers = scope.repository(Customer);
  const id = random.int(HANDLES.length + 1);
  const [handle, email] = [random.pick(HANDLES), random.pick(EMAILS)];
  const move = random.pick<() => Promise<unknown>>([
    () => customers.insert({ id, owner, handle, email }),
    () => customers.replace({ id, owner, handle, email }, { ttl: random.pick([0.02, null]) }),
    () => customers.update(id, { handle }),
    () => scope.transaction((tx) => tx.repository(Customer).update(id, { email })),
    () => customers.delete(id),
  ]);
  await move().catch((error) => {
    if (!LOST_FIGHT.includes(error.name)) throw error;
  });
  report({ fight: true });
}

async function count(store) {
  const owner = someTenant();
  const count = await store.scope(owner).repository(Tally).increment(name, 'count');
  report({ tally: { owner, count } });
}

async function read(store) {
  const owner = someTenant();
  const scope = store.scope(owner);
  const stock = await scope.repository(Stock).find({ orderBy: { left: 'asc' } });
  const { id: product, orders } = await scope.repository(Stock).findById(random.int(PRODUCTS));
  const [last, ...others] = await Promise.all([
    scope.repository(Order).findOne({ where: { number: orderNumber(product, orders - 1) } }),
    scope.repository(Order).find({ where: { product }, limit: 5 }),
    scope.repository(Customer).find({ where: { handle: random.pick(HANDLES) } }),
    scope.repository(Customer).find({ where: { email: random.pick(EMAILS) } }),
  ]);
  assert.equal(last !== null, orders > 0, 'the stock counts an order that is not there');
  assert.ok(others[0].length >= Math.min(orders, 5), 'a query missed an order');
  for (const record of [...stock, last ?? [], ...others].flat()) {
    assert.deepEqual([record.tenantId, record.owner], [owner, owner]);
  }
  report({ read: true });
}

void runWriter({
  prefix: 'market',
  entities,
  setUp: (store) =>
    Promise.all(
      TENANTS.map((owner) => store.scope(owner).repository(Tally).insert({ id: name, count: 0 })),
    ),
  steps: [order, order, order, order, fight, fight, fight, count, read],
  expected: [],
});
