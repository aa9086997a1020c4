import { Entity, Field, ManyToOne, PartitionKey, PrimaryKey } from 'keywright';
import { audit } from '../../../src/tools/audit/audit';
import { sandbox } from '../../support/store';
import { leaves } from '../../tools/audit/leaves';
import { defineShop, TENANTS } from '../shop';

const SCOPE = 'acme:1';

/** Every tenant has the same ids. The second order of each expires, where the format allows. */
async function scene(topology, options) {
  const shop = defineShop({ partitions: 2, ...options });
  const box = await sandbox(topology);
  const store = await box.open(shop.entities);
  const fill = async (tenant, at) => {
    const scope = store.scope(tenant);
    await scope.repository(shop.Customer).insert({ id: 'c:1', email: `e${at}` });
    const orders = scope.repository(shop.Order);
    await orders.insert({ id: 1, number: 'A', total: 5, customerId: 'c:1' });
    await orders.insert({ id: 2, number: 'B' }, options.buckets ? {} : { ttl: 600 });
  };
  await Promise.all(TENANTS.map(fill));
  const [customers, orders] = store.sessions.tables.map(({ layout }) => layout);
  const { client } = box;
  const write = ({ key, field }: any, value) => {
    if (value === null) return field === undefined ? client.del(key) : client.hdel(key, field);
    return field === undefined ? client.set(key, value) : client.hset(key, field, value);
  };
  const record = (layout, own) => {
    const id = layout.idIn(SCOPE, own);
    return layout.partitions.of(id).locate(id);
  };
  const claim = (layout, name, value) => {
    const { keys } = layout.partitions.ofClaim(layout.indexNamed(name), value);
    return layout.format.locateClaim(keys, name, value);
  };
  return {
    ...shop,
    box,
    store,
    client,
    write,
    customers,
    orders,
    record,
    keys: orders.partitions.ofTenant(SCOPE).keys,
    email: (value = `e${TENANTS.indexOf(SCOPE)}`) => claim(customers, 'email', value),
    number: (value) => claim(orders, 'number', orders.idIn(SCOPE, value)),
    leaf: (index, own) =>
      leafOf(box, store.sessions.tables[1].layout, index, orders.idIn(SCOPE, own)),
  };
}

/** The page of an index that has a record's member, and that member. */
async function leafOf(box, layout, index, id): Promise<[string, string]> {
  const root = layout.partitions.of(id).keys.index(index);
  const [stored] = await layout.records.load([id]);
  const [member] = layout.indexNamed(index).members(stored, layout.idPart(id));
  for (const key of (await box.keys()).filter((one) => one.startsWith(`${root}:`))) {
    if (await box.client.zscore(key, member)) return [key, member];
  }
  throw new Error('no such member');
}

type Scene = Awaited<ReturnType<typeof scene>>;
type Damage = [string, (scene: Scene) => Promise<unknown>, object[]];

const of = (kind, id, index?) => ({ kind, id, scope: SCOPE, ...(index && { index }) });
const unindex = (index, own) => async (s) => s.client.zrem(...(await s.leaf(index, own)));

const anywhere: Damage[] = [
  ['a member of ids', unindex('id', '1'), [of('missing-member', 1, 'id')]],
  ['a member', unindex('total', '1'), [of('missing-member', 1, 'total')]],
  [
    'a record',
    (s) => s.write(s.record(s.orders, '1'), null),
    [
      of('extra-member', 1, 'customerId'),
      of('extra-member', 1, 'number'),
      of('extra-member', 1, 'total'),
      of('missing-record', 1, 'id'),
      of('orphan-claim', 1, 'number'),
    ],
  ],
  [
    'a member of no record',
    (s) => s.leaf('total', '1').then(([key]) => s.client.zadd(key, 0, 'junk')),
    [{ kind: 'extra-member', index: 'total' }],
  ],
  [
    'a page',
    async (s) => s.client.del((await s.leaf('total', '1'))[0]),
    [{ kind: 'missing-page', index: 'total' }],
  ],
  ['a claim', (s) => s.write(s.number('A'), null), [of('missing-claim', 1, 'number')]],
  [
    "a claim for another tenant's record",
    (s) => s.write(s.number('A'), 'ac:1'),
    [of('wrong-claim', 1, 'number')],
  ],
  [
    'a claim for no id',
    (s) => s.write(s.number('Z'), '%zz'),
    [{ kind: 'orphan-claim', id: '%zz' }],
  ],
  ['a global claim', (s) => s.write(s.email(), null), [of('missing-claim', 'c:1', 'email')]],
  [
    "a global claim for another tenant's record",
    (s) => s.write(s.email(), 'ac:c:1'),
    [of('wrong-claim', 'c:1', 'email')],
  ],
  [
    'a global claim on no value',
    (s) => s.write(s.email('none'), s.customers.idIn(SCOPE, 'c:1')),
    [of('orphan-claim', 'c:1', 'email')],
  ],
];

const withKeys: Damage[] = [
  ['a deadline member', unindex('_ttl', '2'), [of('missing-member', 2, '_ttl')]],
  ['a note', (s) => s.client.del(s.keys.note(s.orders.idIn(SCOPE, '2'))), [of('missing-note', 2)]],
  [
    'a note of no record',
    (s) => s.client.set(s.keys.note(s.orders.idIn(SCOPE, '9')), 'junk'),
    [of('orphan-note', 9)],
  ],
  ['a deadline', (s) => s.client.persist(s.record(s.orders, '2').key), [of('wrong-deadline', 2)]],
];

test.each([
  ['standalone', {}],
  ['cluster', { storage: 'protobuf' }],
  ['standalone', { storage: 'protobuf', buckets: 2 }],
] as [string, any][])(
  '%s %j: each damage is found in its tenant, and repaired',
  async (topology, options) => {
    const s = await scene(topology, options);
    expect(await s.store.check()).toEqual({ records: 3 * TENANTS.length, problems: [] });
    for (const [name, damage, problems] of options.buckets
      ? anywhere
      : [...anywhere, ...withKeys]) {
      await damage(s);
      const mended = problems.map((one) => ({ ...one, mended: true }));
      expect([name, (await s.store.check({ repair: true })).problems]).toMatchObject([
        name,
        mended,
      ]);
      await s.store
        .scope(SCOPE)
        .repository(s.Order)
        .upsert({ id: 1, number: 'A', total: 5, customerId: 'c:1' });
    }
    expect(await s.store.check()).toEqual({ records: 3 * TENANTS.length, problems: [] });
  },
);

test('what a repair leaves is named with its tenant', async () => {
  const s = await scene('standalone', {});
  await s.client.hset(s.record(s.customers, 'c:1').key, 'email', 'e0');
  await s.client.hset(s.record(s.orders, '1').key, 'customerId', 'gone');
  await s.client.hset(s.record(s.orders, '2').key, 'tenantId', 'acme');
  await s.client.hset(`${s.keys.records}7`, 'id', '7');
  await s.store.scope('acme').repository(s.Customer).insert({ id: 'gone' });
  const { problems } = await s.store.check({ repair: true });
  expect(problems.filter(({ mended }) => !mended)).toMatchObject([
    { ...of('duplicate-value', 'c:1', 'email'), ownerId: 'c:1', ownerScope: 'acme' },
    of('corrupt-record', 2),
    { ...of('orphan-record', 1), field: 'customerId' },
    { kind: 'stray-key' },
  ]);
});

test("the index of all tenants' children of a shared parent is repaired", async () => {
  @Entity('plan')
  class Plan {
    @PrimaryKey id: string;
  }
  @Entity('seat', { partitions: 2 })
  class Seat {
    @PartitionKey({ type: 'int' }) tenant: number;
    @PrimaryKey id: string;
    @Field planId: string;
    @ManyToOne(() => Plan, { by: 'planId', onDelete: 'cascade' }) plan?: any;
  }
  const box = await sandbox();
  const store = await box.open([Plan, Seat]);
  await store.repository(Plan).insert({ id: 'p' });
  for (const tenant of [1, 2, 3]) {
    await store.scope(tenant).repository(Seat).insert({ id: 's', planId: 'p' });
  }
  const { layout } = store.sessions.tables[1];
  const index = 'planId~all';
  await box.client.zrem(...(await leafOf(box, layout, index, '1:s')));
  const [key, member] = await leafOf(box, layout, index, '2:s');
  await box.client.zadd(key, 0, `q${member}`);
  expect((await store.check({ repair: true })).problems).toMatchObject([
    { kind: 'extra-member', index, id: 's', scope: 2, mended: true },
    { kind: 'missing-member', index, id: 's', scope: 1, mended: true },
  ]);
  await box.client.del(layout.partitions.ofTenant('3').keys.index(index));
  expect((await store.check({ repair: true })).problems).toMatchObject([{ index, mended: true }]);
  await store.repository(Plan).delete('p');
  expect(await store.check()).toEqual({ records: 0, problems: [] });
});

test("the audit counts all tenants' keys under one pattern, and finds no fault in them", async () => {
  const { box, store, client } = await scene('standalone', {});
  await client.set(`${box.prefix}:{sequence.invoice}:tenant:acme:meta:last`, '1');
  const report = await audit(store.context.connection, { match: `${box.prefix}:*` });
  const patterns = leaves(report.patterns).map(([name]) => name.slice(box.prefix.length + 1));
  expect(patterns).toEqual(
    expect.arrayContaining([
      '{sales.<int>}:order:id:<scope>:<int>',
      '{sales.<int>}:order:number:<scope>:A',
      '{sales.<int>}:order:meta:note:<scope>:<int>',
      '{sales.<int>}:customer:email:*',
      '{sequence.invoice}:tenant:<scope>:meta:last',
    ]),
  );
  expect(report.findings.filter(({ rule }) => /name|level|no-dead/.test(rule))).toEqual([]);
});
