import { seeded } from '../support/random';
import { sandbox } from '../support/store';
import { defineShop, TENANTS } from './shop';

const outcome = (call) =>
  call.then(
    (value) => value ?? null,
    ({ name }) => name,
  );
const plain = (value) => JSON.parse(JSON.stringify(value));

/** One tenant's records as plain maps. Only the e-mail addresses are shared with the others. */
class Model {
  orders = new Map();
  customers = new Map();

  constructor(
    readonly tenantId: string,
    readonly emails: Map<string, Model>,
  ) {}

  store(order) {
    const others = [...this.orders.values()].filter(({ id }) => id !== order.id);
    if (order.customerId && !this.customers.has(order.customerId)) return 'ValidationError';
    if (order.number && others.some(({ number }) => number === order.number)) {
      return 'UniqueViolationError';
    }
    this.orders.set(order.id, { tenantId: this.tenantId, total: 0, ...order });
    return this.orders.get(order.id);
  }

  change(id, patch) {
    return this.orders.has(id) ? this.store({ ...this.orders.get(id), ...patch }) : 'NotFoundError';
  }

  list(keep: any = () => true) {
    return [...this.orders.values()].filter(keep).sort((a, b) => a.id - b.id);
  }

  remove(keep) {
    return this.list(keep).filter(({ id }) => this.orders.delete(id)).length;
  }
}

/** Each gives a call through a scope, and what the model says that it returns. */
function operations(random, { Customer, Order }, scope, model: Model) {
  const [orders, customers] = [scope.repository(Order), scope.repository(Customer)];
  const [id, total] = [random.int(5), random.int(4)];
  const customerId = random.pick(['1', 'acme', '1:1', ':']);
  const [number, email] = [random.pick(['1', 'acme:1', ':1']), `${random.int(12)}@example.com`];
  const byId = { orderBy: { id: 'asc' } };
  return {
    insert: () => [
      orders.insert({ id, total }),
      model.orders.has(id) ? 'DuplicateKeyError' : model.store({ id, total }),
    ],
    upsert: () => [
      orders.upsert({ id, number }),
      model.store({ ...model.orders.get(id), id, number }),
    ],
    replace: () => [orders.replace({ id, customerId }), model.store({ id, customerId })],
    update: () => [orders.update(id, { total, number }), model.change(id, { total, number })],
    save: () => [
      orders.findByIdOrFail(id, { select: ['total'] }).then(async (order) => {
        await orders.save(Object.assign(order, { total }));
        return orders.findById(id);
      }),
      model.change(id, { total }),
    ],
    transaction: () => [
      scope.transaction(async (tx) => {
        const found = await tx.repository(Order).findOneOrFail({ where: { number } });
        return tx.repository(Order).update(found.id, { total });
      }),
      model.change(model.list((order) => order.number === number)[0]?.id, { total }),
    ],
    delete: () => [orders.delete(id), model.orders.delete(id)],
    deleteMany: () => [
      orders.deleteMany({ where: { total } }),
      model.remove((order) => order.total === total),
    ],
    deleteAll: () =>
      random.chance(0.2)
        ? [orders.deleteAll(), model.remove(() => true)]
        : [orders.count(), model.orders.size],
    updateMany: () => [
      orders.updateMany({ where: { total: { lt: total } } }, { total }),
      model.list((order) => order.total < total).map((order) => (order.total = total)).length,
    ],
    findByIds: () => [
      orders.findByIds([id, 0]),
      [id, 0].map((one) => model.orders.get(one) ?? null),
    ],
    find: () => [
      orders.find({ where: { total: { gte: total } }, ...byId }),
      model.list((order) => order.total >= total),
    ],
    includeParent: () => [
      orders.find({ include: ['customer'], ...byId }),
      model
        .list()
        .map((order) => ({ ...order, customer: model.customers.get(order.customerId) ?? null })),
    ],
    includeChildren: () => [
      customers.findOne({ where: { email }, include: ['orders'] }),
      [...model.customers.values()]
        .filter((one) => one.email === email)
        .map((one) => ({
          ...one,
          orders: model.list((order) => order.customerId === one.id),
        }))[0] ?? null,
    ],
    addCustomer() {
      const call = customers.insert({ id: customerId, email });
      // Either refusal is right for a record that clashes in both ways.
      if (model.customers.has(customerId)) return [call.catch(() => 'refused'), 'refused'];
      if (model.emails.has(email)) return [call, 'UniqueViolationError'];
      model.emails.set(email, model);
      model.customers.set(customerId, { tenantId: model.tenantId, id: customerId, email });
      return [call, model.customers.get(customerId)];
    },
    deleteCustomer() {
      model.emails.delete(model.customers.get(customerId)?.email);
      model.remove((order) => order.customerId === customerId);
      return [customers.delete(customerId), model.customers.delete(customerId)];
    },
  };
}

test.each([
  ['hashes in one partition', 'standalone', { partitions: 1 }],
  ['buckets', 'standalone', { partitions: 2, buckets: 2 }],
  ['protobuf', 'cluster', { storage: 'protobuf', partitions: 3 }],
  ['the default partitions', 'cluster', {}],
])(
  "no call through a scope reads or changes another tenant's data: %s",
  async (name, topology, options) => {
    const random = seeded(Number(process.env.KEYWRIGHT_SEED ?? 1) * 100 + name.length);
    const shop = defineShop(options);
    const store = await (await sandbox(topology)).open(shop.entities, { policy: { pageSize: 6 } });
    const emails = new Map();
    const models = TENANTS.map((tenant) => new Model(tenant, emails));
    for (let step = 0; step < 1200; step++) {
      const model = random.pick(models);
      const { tenantId } = model;
      const all = operations(random, shop, store.scope(tenantId), model);
      const operation = random.pick([
        ...Object.keys(all),
        'insert',
        'upsert',
        'replace',
        'addCustomer',
      ]);
      const [call, expected] = all[operation]();
      const seen = { step, tenantId, operation };
      expect({ ...seen, result: plain(await outcome(call)) }).toEqual({
        ...seen,
        result: expected,
      });
    }
    for (const model of models) {
      const orders = store.scope(model.tenantId).repository(shop.Order);
      expect(plain(await orders.find({ orderBy: { id: 'asc' } }))).toEqual(model.list());
    }
    const total = models.reduce((sum, { orders }) => sum + orders.size, 0);
    expect(total).toBeGreaterThan(10);
    expect(await store.acrossScopes().repository(shop.Order).count()).toBe(total);
    expect((await store.check()).problems).toEqual([]);
  },
);
