import { Entity, importRecords, PartitionKey, PrimaryKey, ScopeError } from 'keywright';
import { ImportLog } from '../../../src/tools/import/import-log';
import { sandbox } from '../../support/store';
import { defineShop, TENANTS } from '../shop';

async function openShop(topology = 'standalone', options = {}) {
  const shop = defineShop({ partitions: 4, ...options });
  const box = await sandbox(topology);
  const store = await box.open(shop.entities);
  const put = (name, json) => box.client.set(`${box.prefix}:old:${name}`, JSON.stringify(json));
  const run = (into, more = {}, start = '') =>
    importRecords(into, shop.Order, {
      pattern: `${box.prefix}:old:${start}{id}`,
      layout: 'json',
      ...more,
    });
  return { ...shop, box, store, put, run };
}

test.each([
  ['standalone', 'hash'],
  ['cluster', 'protobuf'],
])('%s, %s: each record goes to the tenant that it names', async (topology, storage) => {
  const { box, store, Order } = await openShop(topology, { storage });
  const key = (at) => `${box.prefix}:old:${at}`;
  for (const [at, org] of TENANTS.entries()) {
    await box.client.hset(key(at), { '1:org': org, '1:number': 'A', '1:total': at });
  }
  await box.client.hset(key('bad'), { '2:total': 1, '3:total': 'x', '3:org': 'ac', '4:org': '' });
  const options = {
    pattern: key('*'),
    layout: 'shared-hash',
    rename: { org: 'tenantId' },
  } as const;
  const report = await importRecords(store, Order, options);
  expect(report.imported).toBe(TENANTS.length);
  expect(report.rejections).toEqual([
    { key: key('bad'), id: '2', reason: expect.stringContaining('order.tenantId is missing') },
    { key: key('bad'), id: '3', scope: 'ac', reason: expect.stringContaining('order.total') },
    { key: key('bad'), id: '4', reason: expect.stringContaining('order.tenantId') },
  ]);
  for (const [total, tenant] of TENANTS.entries()) {
    const orders = store.scope(tenant).repository(Order);
    expect(await orders.find({ where: { number: 'A' } })).toMatchObject([{ id: 1, total }]);
  }
  await store.scope('acme').repository(Order).delete(1);
  expect(await importRecords(store, Order, options)).toMatchObject({ imported: 0, rejected: 3 });
  expect(await store.check()).toEqual({ records: TENANTS.length - 1, problems: [] });
});

test("a scope fills in its tenant, rejects another's record, and reports only its own orphans", async () => {
  const { store, Order, put, run } = await openShop();
  await put(1, { customerId: 'gone' });
  await put(2, { tenantId: 'acme' });
  await put(3, { tenantId: 'ACME' });
  for (const scope of ['acme', 'ACME']) {
    expect(await run(store.scope(scope), { dryRun: true })).toMatchObject({ imported: 2 });
    expect(await run(store.scope(scope))).toMatchObject({
      imported: 2,
      rejections: [{ scope, reason: expect.stringContaining('names another tenant') }],
      orphans: [{ entity: 'order', id: 1, scope, field: 'customerId' }],
    });
  }
  const all = await store.acrossScopes().repository(Order).find();
  const names = all.map(({ tenantId, id }: any) => `${tenantId} ${id}`);
  expect(names.sort()).toEqual(['ACME 1', 'ACME 3', 'acme 1', 'acme 2']);
});

test.each(['standalone', 'cluster'])(
  '%s: `forget` in a scope revives only its records',
  async (topology) => {
    const { store, Order, put, run } = await openShop(topology);
    await put(1, {});
    const scopes = ['acme', 'acme:1', 'acme1'].map((tenant) => store.scope(tenant));
    for (const scope of scopes) {
      expect(await run(scope)).toMatchObject({ imported: 1 });
      await scope.repository(Order).delete(1);
    }
    expect(await run(scopes[0], { forget: true })).toMatchObject({ imported: 1 });
    for (const scope of scopes) expect(await run(scope)).toMatchObject({ imported: 0, skipped: 1 });
  },
);

test('what was imported before the entity had a partition key does not come back', async () => {
  const { box, store, put, run } = await openShop();
  await put(1, { tenantId: 'acme' });
  await new ImportLog(store.context, 'order').add([{ id: '1', key: `${box.prefix}:old:1` }]);
  expect(await run(store)).toMatchObject({ imported: 0, skipped: 1 });
  expect(await run(store.scope('acme'))).toMatchObject({ imported: 0, skipped: 1 });
  expect(await run(store.scope('acme'), { forget: true })).toMatchObject({ imported: 1 });
});

test('an integer tenant, generated ids and a shared entity', async () => {
  @Entity('ticket', { partitions: 2 })
  class Ticket {
    @PartitionKey({ type: 'int' }) tenant: number;
    @PrimaryKey({ type: 'int', generate: 'sequence' }) id: number;
  }
  @Entity('plan')
  class Plan {
    @PrimaryKey id: string;
  }
  const box = await sandbox();
  const store = await box.open([Ticket, Plan]);
  await box.client.hset(`${box.prefix}:old:900`, 'tenant', '42');
  const options = { pattern: `${box.prefix}:old:{id}`, layout: 'hash' } as const;
  await expect(importRecords(store.scope('acme'), Ticket, options)).rejects.toThrow(ScopeError);
  expect(await importRecords(store.scope('42'), Ticket, options)).toMatchObject({ imported: 1 });
  expect((await store.scope(42).repository(Ticket).insert({})).id).toBeGreaterThan(900);
  await store.scope(42).repository(Ticket).delete(900);
  expect(await importRecords(store, Ticket, options)).toMatchObject({ imported: 0, skipped: 1 });
  await importRecords(store.scope(42), Plan, { ...options, ignore: ['tenant'] });
  expect(await store.repository(Plan).find()).toEqual([{ id: '900' }]);
});
