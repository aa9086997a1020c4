import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  BeforeInsert,
  CrossSlotError,
  Entity,
  Field,
  Index,
  ManyToOne,
  OneToMany,
  PartitionKey,
  PrimaryKey,
  ScopeError,
} from 'keywright';
import { buildEntities } from '../../src/schema/build/entities';
import { define } from '../schema/define';
import { sandbox } from '../support/store';
import { defineShop } from './shop';

const tenant = (options = {}) => PartitionKey({ type: String, ...options });

async function openShop(topology = 'standalone', options = {}, storeOptions = {}) {
  const shop = defineShop(options);
  const box = await sandbox(topology);
  const store = await box.open(shop.entities, storeOptions);
  return { ...shop, box, store, acme: store.scope('acme'), other: store.scope('other') };
}

test('a record and its unique value are keyed by their tenant, in its partition', async () => {
  const { box, acme, Order } = await openShop();
  const orders = acme.repository(Order);
  expect(await orders.insert({ id: 1, number: 'A-1' })).toMatchObject({ tenantId: 'acme' });
  const key = orders.keyOf(1);
  expect(key).toMatch(new RegExp(`^${box.prefix}:\\{sales\\.\\d+\\}:order:id:acme:1$`));
  expect(await box.client.hget(key, 'tenantId')).toBe('acme');
  expect(await box.client.exists(key.replace('id:acme:1', 'number:acme:A-1'))).toBe(1);
  const stored = JSON.parse(await box.client.get(`${box.prefix}:{order}:meta:schema`));
  expect(stored).toMatchObject({ format: 2, schema: { partitions: 64 } });
});

test('with no scope every call is refused', async () => {
  const { store, acme, Order } = await openShop();
  await acme.repository(Order).insert({ id: 1 });
  const orders = store.repository(Order);
  const calls = [
    orders.find(),
    orders.count(),
    orders.findById(1),
    orders.insertMany([{ id: 2, tenantId: 'acme' }]),
    orders.deleteAll(),
    orders.iterate().next(),
    store.transaction((tx) => tx.repository(Order).delete(1)),
    (store.acrossScopes().repository(Order) as any).deleteAll(),
    (store.acrossScopes().repository(Order) as any).findById(1),
  ];
  for (const call of await Promise.allSettled(calls)) {
    expect(call).toEqual({ status: 'rejected', reason: expect.any(ScopeError) });
  }
  expect(() => orders.keyOf(1)).toThrow(ScopeError);
  expect(await acme.repository(Order).count()).toBe(1);
});

test.each([undefined, null, '', 1.5, NaN, '\uD800', {}, ['acme']])(
  '%p is no scope key',
  async (key) => {
    const store = await (await sandbox()).open([]);
    expect(() => store.scope(key as never)).toThrow(ScopeError);
  },
);

test('a repository of the store asks currentScope on each call', async () => {
  const current = new AsyncLocalStorage<any>();
  const currentScope = () => current.getStore()();
  const { store, Order } = await openShop('standalone', {}, { currentScope });
  const orders = store.repository(Order);
  const as = (key, call) => current.run(() => key, call) as Promise<any>;
  await Promise.all(
    ['a', 'b'].map((key) =>
      as(key, () => store.transaction(() => orders.insert({ id: 1, number: key }))),
    ),
  );
  expect(await as('b', () => orders.find())).toMatchObject([{ tenantId: 'b', number: 'b' }]);
  await expect(as(undefined, () => orders.find())).rejects.toThrow(ScopeError);
  await expect(orders.find()).rejects.toThrow('is not a function');
  expect(await store.scope('a').repository(Order).count()).toBe(1);
});

test("a scope refuses another tenant's data, entities, parents and cursors", async () => {
  const { acme, other, Order, Customer } = await openShop();
  const [mine, theirs] = [acme.repository(Order), other.repository(Order)];
  for (const scope of [acme, other]) {
    await scope.repository(Customer).insert({ id: 'c' });
    await scope.repository(Order).insertMany([{ id: 1 }, { id: 2 }]);
  }
  const whole = await theirs.findByIdOrFail(1);
  const part: any = await theirs.findByIdOrFail(1, { select: ['total'] });
  const customer = await other.repository(Customer).findByIdOrFail('c', { select: ['email'] });
  const { cursor } = await theirs.findPage({ limit: 1 });
  const calls = [
    () => mine.insert({ id: 3, tenantId: 'other' }),
    () => mine.upsert({ id: 1, tenantId: 'other' }),
    () => mine.replace(whole),
    () => mine.save(whole),
    () => mine.save(part),
    () => mine.upsert(part),
    () => mine.update(1, part),
    () => mine.update(1, { tenantId: 'other' }),
    () => mine.update(1, (order) => void (order.tenantId = 'other')),
    () => mine.updateMany({ where: { total: 0 } }, { tenantId: 'other' }),
    () => mine.insert({ id: 3, customer }),
    () => mine.insert({ id: 3, customer: { id: 'c', tenantId: 'other' } }),
    () => mine.update(1, (order) => void (order.customer = customer)),
    () => mine.findOrInsert({ where: { tenantId: 'other', id: 3 } }, {}),
    () => mine.findPage({ limit: 1, cursor }),
  ];
  for (const call of calls) await expect(call()).rejects.toThrow(ScopeError);
  expect(await mine.find({ where: { tenantId: 'other' } })).toEqual([]);
  expect(await mine.deleteMany({ where: { tenantId: 'acme' } })).toBe(2);
  expect(await theirs.count()).toBe(2);
});

test('hooks see the tenant and cannot change it, and save writes it back', async () => {
  @Entity('note')
  class Note {
    @PartitionKey({ type: Number, min: 1 }) team: number;
    @PrimaryKey({ generate: 'sequence' }) id: number;
    @Field({ optional: true }) seen?: number;
    @BeforeInsert() look() {
      if (this.seen === 0) this.team = 9;
      this.seen = this.team;
    }
  }
  const store = await (await sandbox()).open([Note]);
  const notes = store.scope('7').repository(Note);
  expect(await notes.save(new Note())).toEqual({ team: 7, id: 1, seen: 7 });
  await expect(notes.insert({ seen: 0 })).rejects.toThrow(ScopeError);
  await notes.insertMany(Array.from({ length: 20 }, (_, i) => ({ id: i + 2 })));
  expect((await store.scope(7).repository(Note).insert({})).id).toBeGreaterThan(21);
  for (const key of ['07', 'acme', 0]) {
    await expect(store.scope(key).repository(Note).count()).rejects.toThrow(ScopeError);
  }
});

test.each(['standalone', 'cluster'])(
  'a global value has one owner, whom others cannot see: %s',
  async (topology) => {
    const { store, acme, other, Customer } = await openShop(topology);
    const where = { email: 'a@example.com' };
    await acme.repository(Customer).insert({ id: 'secret', ...where });
    const clash = (scope) =>
      scope
        .repository(Customer)
        .insert({ id: 'b', ...where })
        .catch((error) => error);
    expect(await clash(other)).toMatchObject({ name: 'UniqueViolationError', ownerId: '' });
    expect(await clash(acme)).toMatchObject({ name: 'UniqueViolationError', ownerId: 'secret' });
    expect(await other.repository(Customer).findOne({ where })).toBeNull();
    await other.transaction(async (tx) => {
      expect(await tx.repository(Customer).findOne({ where })).toBeNull();
      await tx.repository(Customer).insert({ id: 'b', email: 'b@example.com' });
    });
    const found = await store.acrossScopes().repository(Customer).findOne({ where });
    expect(found).toMatchObject({ tenantId: 'acme', id: 'secret' });
  },
);

test("a Cluster commits a tenant's group together, and never two tenants", async () => {
  const { acme, other, Order, Customer } = await openShop('cluster', { partitions: 1 });
  await acme.transaction(async (tx) => {
    await tx.repository(Order).insert({ id: 1, customerId: 'c' });
    await acme.repository(Customer).insert({ id: 'c' });
  });
  const both = acme.transaction(async (tx) => {
    await tx.repository(Order).delete(1);
    await other.repository(Order).insert({ id: 1 });
  });
  await expect(both).rejects.toThrow(CrossSlotError);
  expect(await acme.repository(Order).exists(1)).toBe(true);
});

test("expired records leave a tenant's indexes, and free its values", async () => {
  const { store, acme, other, Order } = await openShop();
  await acme.repository(Order).insert({ id: 1, number: 'A' }, { ttl: 0.05 });
  await other.repository(Order).insert({ id: 1, number: 'A' }, { ttl: 60 });
  await sleep(80);
  expect(await acme.repository(Order).count()).toBe(0);
  expect(await store.acrossScopes().repository(Order).count()).toBe(1);
  await acme.repository(Order).insert({ id: 2, number: 'A' });
  expect((await store.check()).problems).toEqual([]);
});

describe('a shared parent', () => {
  function defineTeams(onDelete) {
    @Entity('plan')
    class Plan {
      @PrimaryKey id: string;
      @OneToMany(() => Seat, { by: 'planId' }) seats?: any[];
    }
    @Entity('team')
    class Team {
      @PrimaryKey id: string;
      @OneToMany(() => Seat, { by: 'teamId' }) seats?: any[];
    }
    @Entity('seat')
    class Seat {
      @PartitionKey teamId: string;
      @PrimaryKey id: number;
      @Field() planId: string;
      @ManyToOne(() => Plan, { by: 'planId', onDelete }) plan?: any;
      @ManyToOne(() => Team, { by: 'teamId', onDelete }) team?: any;
    }
    return [Plan, Team, Seat] as any[];
  }

  async function fill(onDelete) {
    const [Plan, Team, Seat] = defineTeams(onDelete);
    const store: any = await (await sandbox()).open([Plan, Team, Seat]);
    await store.repository(Plan).insert({ id: 'pro' });
    for (const id of ['a', 'b']) {
      await store.scope(id).repository(Team).insert({ id });
      await store.scope(id).repository(Seat).insert({ id: 1, planId: 'pro' });
    }
    return { store, Plan, Team, Seat };
  }

  test("includes only the scope's children", async () => {
    const { store, Plan, Team, Seat } = await fill('ignore');
    const [a, include] = [store.scope('a'), ['seats']];
    expect((await a.repository(Plan).findById('pro', { include })).seats).toMatchObject([
      { teamId: 'a' },
    ]);
    const teams = await a.repository(Team).find({ include });
    expect(teams).toMatchObject([{ seats: [{ teamId: 'a' }] }, { seats: [] }]);
    const seat = await a.repository(Seat).findById(1, { include: ['plan', 'team'] });
    expect(seat).toMatchObject({ plan: { id: 'pro' }, team: { id: 'a' } });
    await expect(store.repository(Plan).find({ include })).rejects.toThrow(ScopeError);
  });

  test('keeps its rule for the children of every tenant', async () => {
    const restricted = await fill('restrict');
    const plans = restricted.store.scope('c').repository(restricted.Plan);
    await expect(plans.delete('pro')).rejects.toMatchObject({ name: 'ConflictError' });

    const { store, Plan, Team, Seat } = await fill('cascade');
    await expect(store.scope('a').repository(Plan).delete('pro')).rejects.toThrow(ScopeError);
    await expect(store.scope('a').repository(Team).delete('b')).rejects.toThrow(ScopeError);
    expect((await store.check()).problems).toEqual([]);
    await store.repository(Team).delete('a');
    expect(await store.acrossScopes().repository(Seat).find()).toMatchObject([{ teamId: 'b' }]);
    await store.repository(Plan).delete('pro');
    expect(await store.acrossScopes().repository(Seat).count()).toBe(0);
  });

  test('takes no rule on a Cluster', async () => {
    const opening = (await sandbox('cluster')).open(defineTeams('restrict'));
    await expect(opening).rejects.toThrow("set onDelete: 'ignore'");
  });
});

test('an index may name the partition key, alone or among its fields', async () => {
  const on = [Index(['email', 'tenant'], { unique: true }), Index(['tenant'], { unique: true })];
  const Owner = define({ tenant: tenant(), email: { type: String } }, { on });
  const store = await (await sandbox()).open([Owner]);
  const [a, b]: any[] = ['a', 'b'].map((key) => store.scope(key).repository(Owner));
  await a.insert({ id: 1, email: 'x' });
  await b.insert({ id: 1, email: 'x' });
  await expect(a.insert({ id: 2, email: 'y' })).rejects.toMatchObject({ index: 'tenant' });
  expect((await a.explain({ where: { email: 'x', tenant: 'a' } })).branches).toMatchObject([
    { index: 'email_tenant', access: 'lookup' },
  ]);
  expect(await b.find({ where: { email: 'x' } })).toEqual([{ tenant: 'b', id: 1, email: 'x' }]);
  expect((await store.check()).problems).toEqual([]);
});

test('a query across scopes needs an index, as any other does', async () => {
  const store = await (await sandbox()).open([define({ tenant: tenant(), n: { type: Number } })]);
  const things: any = store.acrossScopes().repository(store.sessions.tables[0].model.target);
  for (const call of [things.find({ where: { n: 1 } }), things.count({ where: { n: 1 } })]) {
    await expect(call).rejects.toMatchObject({ name: 'UnindexedQueryError' });
  }
});

test.each([
  ['remove its default', () => [define({ t: tenant() }, { defaults: { t: 'a' } })]],
  ['type must be string or int', () => [define({ t: tenant({ type: Boolean }) })]],
  ['second @PartitionKey', () => [define({ t: tenant(), u: tenant() })]],
  ['remove `optional`', () => [define({ t: [tenant(), { optional: true }] })]],
  [
    'has no @PartitionKey',
    () => [define({ e: [{ type: String }, Index({ unique: true, global: true })] })],
  ],
  ['not unique', () => [define({ t: tenant(), e: [{ type: String }, Index({ global: true })] })]],
  ['tenants compare exactly', () => [define({ t: [tenant(), Index({ caseInsensitive: true })] })]],
  [
    'give b a @PartitionKey too',
    () => [define({ t: tenant() }, { group: 'g' }), define({}, { name: 'b', group: 'g' })],
  ],
  [
    'the same `partitions`',
    () => [
      define({ t: tenant() }, { group: 'g' }),
      define({ t: tenant() }, { name: 'b', group: 'g', partitions: 8 }),
    ],
  ],
  [
    'mean nothing without a tenant',
    () => {
      const Parent = define({ t: tenant() });
      return [
        Parent,
        define(
          { p: { type: Number }, parent: ManyToOne(() => Parent, { by: 'p' }) },
          { name: 'b' },
        ),
      ];
    },
  ],
])('a class is refused with "%s"', (advice, classes) => {
  expect(() => buildEntities(classes())).toThrow(advice);
});

test('a class without the stored partition key is refused', async () => {
  const box = await sandbox();
  await box.open([define({ t: tenant() }, { partitions: 1 })]);
  await expect(box.open([define({})])).rejects.toThrow('changed its partition key from t to none');
});
