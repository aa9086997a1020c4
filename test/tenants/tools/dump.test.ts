import { Entity, PartitionKey, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';
import { dump, restored } from '../../tools/dump/text';
import { defineShop, TENANTS } from '../shop';

@Entity('plan')
class Plan {
  @PrimaryKey id: string;
}

@Entity('ticket', { partitions: 2 })
class Ticket {
  @PartitionKey({ type: 'int' }) tenant: number;
  @PrimaryKey({ type: 'int', generate: 'sequence' }) id: number;
}

async function openShop(topology = 'standalone', options = {}, box?) {
  const shop = defineShop({ partitions: 2, ...options });
  box ??= await sandbox(topology);
  return { ...shop, box, store: await box.open([...shop.entities, Plan, Ticket]) };
}

async function filledShop(topology?, options?) {
  const shop = await openShop(topology, options);
  const { store, Customer, Order } = shop;
  const fill = async (tenant, at) => {
    const scope = store.scope(tenant);
    await scope.repository(Customer).insert({ id: 'c', email: `e${at}` });
    await scope.repository(Order).insert({ id: 1, number: 'A', total: at, customerId: 'c' });
    await scope.repository(Order).insert({ id: 2, number: 'B' }, { ttl: 600 });
  };
  await Promise.all(TENANTS.map(fill));
  await store.repository(Plan).insert({ id: 'p' });
  await store.scope(1).repository(Ticket).insert({});
  await store.counter('visits').increment('all');
  return shop;
}

const dumpOf = (store, tenant, findings = []) => dump(store, findings, undefined, tenant);
const contents = (text) =>
  text
    .split('\n')
    .filter((line) => /^\{"(of|key)"/.test(line))
    .map((line) => line.replace(/"expires":"[^"]+"/, '"expires":""'))
    .sort();

test.each([
  ['standalone', 'cluster', 'hash'],
  ['cluster', 'standalone', 'protobuf'],
])('a dump on %s restores on %s, whole or one tenant, as %s', async (from, to, storage) => {
  const { store } = await filledShop(from, { storage });
  const findings = [];
  const whole = await dump(store, findings);
  expect(findings).toEqual([]);
  const copy = await (await sandbox(to)).open([]);
  expect(await restored(copy, whole)).toMatchObject({
    restored: 3 * TENANTS.length + 2,
    lines: [],
  });
  expect(contents(await dump(copy))).toEqual(contents(whole));

  const own = await dumpOf(store, 'acme:1');
  for (const [text, tenant] of [[own], [own, 'acme:1'], [whole, 'acme:1']]) {
    const box = await sandbox(to);
    const empty = await box.open([]);
    const report = await restored(empty, text, { tenant });
    expect(report).toEqual({ restored: 3, unchanged: 0, expired: 0, rejected: 0, lines: [] });
    expect(contents(await dump(empty))).toEqual(contents(own));
    expect((await box.keys()).filter((key) => /plan|ticket/.test(key))).toEqual([]);
    const shop = await openShop(to, { storage }, box);
    expect(await shop.store.check()).toEqual({ records: 3, problems: [] });
  }
});

test("a tenant's dump holds its records and no others", async () => {
  const { store, Order } = await filledShop();
  const many = Array.from({ length: 40 }, (_, at) => ({ id: at + 3 }));
  await store.scope('ac').repository(Order).insertMany(many);
  const all = contents(await dump(store));
  for (const tenant of TENANTS) {
    const isOwn = (line) => {
      const { record } = JSON.parse(line);
      return String(record?.tenantId ?? record?.tenant) === tenant;
    };
    expect(contents(await dumpOf(store, tenant))).toEqual(all.filter(isOwn));
  }
});

test('a restore of one tenant changes no other, and reports a global value that one has taken', async () => {
  const { store, Order, Customer } = await filledShop();
  const whole = await dump(store);
  const [acme, other] = [store.scope('acme'), store.scope('ACME')];
  for (const scope of [acme, other]) {
    const orders = scope.repository(Order);
    await orders.update(1, { number: 'C' });
    await orders.update(2, { number: 'A' });
    await orders.update(1, { number: 'B' });
  }
  await acme.repository(Customer).update('c', { email: 'new' });
  await other.repository(Customer).update('c', { email: 'e0' });
  await store.repository(Plan).delete('p');
  await store.counter('visits').increment('all');
  const ofOthers = async () => contents(await dump(store)).filter((one) => !one.includes('"acme"'));
  const before = await ofOthers();

  const report = await restored(store, whole, { tenant: 'acme', overwrite: true });
  expect(report).toMatchObject({ restored: 2, rejected: 1 });
  expect(report.incomplete).toBeUndefined();
  expect(report.lines[0].reason).toMatch(/in another tenant holds .* global unique index email/);
  expect(await acme.repository(Order).findById(1)).toMatchObject({ number: 'A' });
  expect(await acme.repository(Customer).findById('c')).toMatchObject({ email: 'new' });
  expect(await ofOthers()).toEqual(before);
  expect((await store.check()).problems).toEqual([]);
});

test("a damaged line is rejected unless it is plainly another tenant's", async () => {
  const { store } = await filledShop();
  const lines = (await dump(store)).split('\n');
  const damage = (tenant, edit) => {
    const at = lines.findIndex((line) => line.includes(`"tenantId":"${tenant}","id":2`));
    lines[at] = edit(lines[at]);
    return at + 1;
  };
  damage('ac', (line) => line.replace('"id":2', '"id":"x"'));
  const numbers = [
    damage('ACME', (line) => line.replace('"tenantId":"ACME",', '')),
    damage('a*', (line) => line.replace('"a*"', '""')),
    damage('[a]', (line) => line.slice(0, 20)),
  ];
  const report = await restored(store, lines.join('\n'), { tenant: 'acme' });
  expect(report.lines.map(({ line }) => line).sort()).toEqual(numbers.sort());
  expect(report).toMatchObject({ unchanged: 3, restored: 0 });
});

test('findings and orphans give the id and the tenant', async () => {
  const { store, box, Order, Customer } = await filledShop();
  const acme = store.scope('acme');
  await box.client.hset(acme.repository(Order).keyOf(2), 'total', 'x');
  await box.client.hset(acme.repository(Customer).keyOf('c'), 'email', 'e1');
  await box.client.del(store.scope('ac').repository(Customer).keyOf('c'));
  const findings: any[] = [];
  const whole = await dump(store, findings);
  findings[1].scopes.sort();
  expect(findings).toMatchObject([
    { entity: 'order', id: '2', scope: 'acme' },
    { entity: 'customer', index: 'email', ids: ['c', 'c'], scopes: ['ACME', 'acme'] },
  ]);
  const copy = await (await sandbox()).open([]);
  expect((await restored(copy, whole, { tenant: 'ac' })).orphans).toEqual([
    { entity: 'order', id: 1, scope: 'ac', field: 'customerId' },
  ]);
  expect((await restored(copy, whole, { tenant: 'acme' })).orphans).toBeUndefined();
});

test("a parent that comes during the dump is looked for in its child's tenant", async () => {
  const { store, Order, Customer } = await filledShop();
  await store.scope('ac').repository(Customer).insert({ id: 'late' });
  const acme = store.scope('acme');
  let done = false;
  const text = await dump(store, [], async (records) => {
    if (done || records <= TENANTS.length) return;
    done = true;
    await acme.repository(Customer).insert({ id: 'late' });
    await acme.repository(Order).insert({ id: 3, customerId: 'late' });
  });
  expect(text).toContain('"tenantId":"acme","id":3');
  expect(text).toContain('"tenantId":"acme","id":"late"');
});

test.each(['standalone', 'cluster'])("%s: a tenant's structures go with it", async (topology) => {
  const store = await (await sandbox(topology)).open([]);
  const of = (owner) => ({
    cart: owner.set('cart', { group: 'sales', partitions: 2 }),
    jobs: owner.queue('jobs'),
    invoices: owner.sequence('invoice'),
  });
  const fill = async (tenant) => {
    const { cart, jobs, invoices } = of(store.scope(tenant));
    await cart.add('c', tenant);
    await jobs.push('q', tenant);
    await invoices.next();
  };
  await Promise.all(TENANTS.map(fill));
  await store.counter('visits').increment('tenant');
  const [whole, own] = [await dump(store), await dumpOf(store, 'a*')];
  expect(contents(own)).toEqual(contents(whole).filter((line) => line.includes(':tenant:a%2A:')));

  for (const [text, tenant] of [[own], [whole, 'a*']]) {
    const copy = await (await sandbox('cluster')).open([]);
    const report = await restored(copy, text, { tenant });
    expect([report.lines, report.incomplete]).toEqual([[], undefined]);
    expect(contents(await dump(copy))).toEqual(contents(own));
    const { cart, jobs, invoices } = of(copy.scope('a*'));
    expect(await cart.has('c', 'a*')).toBe(true);
    expect(await jobs.size('q')).toBe(1);
    expect(await invoices.next()).toBeGreaterThan(1);
  }
});
