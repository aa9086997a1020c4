import { AsyncLocalStorage } from 'node:async_hooks';
import {
  AfterInsert,
  AfterLoad,
  BeforeInsert,
  Entity,
  Field,
  ManyToOne,
  OneToMany,
  PartitionKey,
  PrimaryKey,
  ScopeError,
} from 'keywright';
import { sandbox } from '../support/store';

/** `service` follows the current scope, as one with injected repositories does. */
async function open() {
  const on: Record<string, (() => unknown) | undefined> = {};

  @Entity('plan')
  class Plan {
    @PrimaryKey({ type: Number }) id!: number;
    @OneToMany(() => Order, { by: 'planId' }) orders?: any;
  }

  @Entity('order', { validate: async () => (await on.validate?.(), []) })
  class Order {
    @PartitionKey({ type: String }) tenantId!: string;
    @PrimaryKey({ type: Number }) id!: number;
    @Field({ type: Number }) planId = 1;
    @ManyToOne(() => Plan, { by: 'planId', onDelete: 'ignore' }) plan?: any;

    @BeforeInsert beforeInsert() {
      return on.beforeInsert?.();
    }
    @AfterInsert afterInsert() {
      return on.afterInsert?.();
    }
    @AfterLoad afterLoad() {
      return on.afterLoad?.();
    }
  }

  @Entity('setting')
  class Setting {
    @PartitionKey({ type: String }) tenantId!: string;
    @PrimaryKey({ type: Number }) id!: number;
  }

  const current = new AsyncLocalStorage<string>();
  const box = await sandbox();
  const store = await box.open([Plan, Order, Setting], { currentScope: () => current.getStore() });
  const names = store.cache('name', { scoped: true });
  for (const key of ['acme', 'other']) {
    await store.scope(key).repository(Setting).insert({ id: 1 });
    await store.scope(key).cache('name').set(1, key);
  }
  const acme = store.scope('acme');
  const orders = acme.repository(Order);
  await store.repository(Plan).insert({ id: 1 });
  await orders.insert({ id: 1 });

  const answers: unknown[] = [];
  const service = async () => {
    const setting = store.repository(Setting).findByIdOrFail(1);
    for (const call of [setting.then(({ tenantId }) => tenantId), names.get(1)].map((one) =>
      one.catch((error) => error.name),
    )) {
      answers.push(await call);
    }
  };
  return { on, current, store, acme, orders, service, answers, Plan, Order };
}

type Shop = Awaited<ReturnType<typeof open>>;

const hooked = (hook: string, call: (shop: Shop) => Promise<unknown>) => (shop: Shop) => {
  shop.on[hook] = shop.service;
  return call(shop);
};

const WORK_FOR_ACME: Record<string, (shop: Shop) => Promise<unknown>> = {
  transaction: ({ acme, service }) => acme.transaction(service),
  'update function': ({ orders, service }) => orders.update(1, service),
  'cache loader': ({ acme, service }) => acme.cache('page').getOrLoad(1, service),
  'loader after a delete': ({ store, acme, service }) =>
    store.transaction(async () => {
      await acme.cache('page').delete(1);
      await acme.cache('page').getOrLoad(1, service);
    }),
  lock: ({ acme, service }) => acme.lock('job').using(1, service),
  validator: hooked('validate', ({ orders }) => orders.insert({ id: 2 })),
  'before-hook': hooked('beforeInsert', ({ orders }) => orders.insert({ id: 2 })),
  'after-hook': hooked('afterInsert', ({ orders }) => orders.insertMany([{ id: 2 }])),
  'hook after a commit': hooked('afterInsert', ({ store, orders }) =>
    store.transaction(() => orders.insert({ id: 2 })),
  ),
  'load hook': hooked('afterLoad', ({ orders }) => orders.findById(1)),
  'load hook of an iterator': hooked('afterLoad', async ({ orders }) => {
    for await (const order of orders.iterate()) expect(order.id).toBe(1);
  }),
  "load hook of a shared parent's child": hooked('afterLoad', ({ acme, Plan }) =>
    acme.repository(Plan).findById(1, { include: ['orders'] }),
  ),
};

describe.each(Object.entries(WORK_FOR_ACME))("a tenant's %s", (_, work) => {
  test.each([
    ['acme', 'acme'],
    ['other', 'ScopeError'],
  ])('calls a service while %s is current, and gets %s', async (key, expected) => {
    const shop = await open();
    await shop.current.run(key, () => work(shop));
    expect(shop.answers).toEqual([expected, expected]);
  });
});

test('a hook of a query across scopes cannot follow the current scope', async () => {
  const { on, current, store, service, answers, Order } = await open();
  on.afterLoad = service;
  await current.run('other', () => store.acrossScopes().repository(Order).find());
  expect(answers).toEqual(['ScopeError', 'ScopeError']);
});

test('a tenant that is named inside is reached, and so is the current one beside and after', async () => {
  const { current, store, acme, service, answers } = await open();
  await current.run('other', async () => {
    await acme.transaction(() => current.run('acme', service));
    await acme.transaction(() => store.scope('other').transaction(service));
    await Promise.all([acme.transaction(() => acme.counter('runs').increment(1)), service()]);
    await service();
  });
  expect(answers).toEqual(['acme', 'acme', ...Array(6).fill('other')]);
});

test("a shared parent's include across scopes is refused with the way to get its children", async () => {
  const { store, Plan, Order } = await open();
  const all = store.acrossScopes();
  const including = all.repository(Plan).find({ include: ['orders'] });
  await expect(including).rejects.toThrow(ScopeError);
  await expect(including).rejects.toThrow("query those by their parent's id");
  expect(await all.repository(Order).count({ where: { planId: 1 } })).toBe(1);
});
