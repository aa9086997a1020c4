/** Migrations of entities that have a partition key. */
import { Index } from 'keywright';
import { brief, take } from '../../orm/events/reading';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { leftovers, openSales, statuses } from './tenant-versions';

const KEYED = { key: 'tenantId' };
const [A, B] = ['acme', 'acme:1'];
const region = (index) => ({ region: [{ type: String, tag: 3, optional: true }, Index(index)] });
const pairsOf = ({ problems }) =>
  problems.map((one) => [`${one.scope} ${one.id}`, `${one.ownerScope} ${one.ownerId}`].sort());

/** Two tenants with the same ids and values. */
async function twins(topology = 'standalone', options = {}) {
  const box = await sandbox(topology);
  const old = await openSales(box, { ...KEYED, ...options });
  for (const tenant of [A, B]) {
    await old.of(tenant).customers.insert({ id: 'c', region: 'north' });
    await old.of(tenant).orders.insert({ id: 1, number: 'n', region: 'north', customerId: 'c' });
  }
  return { box, old };
}

describe.each(topologies)('on %s', (topology) => {
  test('storage and partitions change, and a transform sees each tenant', async () => {
    const { box, old } = await twins(topology);
    await old.of(B).orders.expire(1, 600);
    const next = await openSales(box, {
      ...KEYED,
      storage: 'protobuf',
      partitions: 7,
      schemaVersion: 1,
    });
    const up = ({ tenantId, ...rest }) => ({ ...rest, region: tenantId });
    const transforms = ['customer', 'order'].map((entity) => ({ entity, version: 1, up }));
    expect((await next.store.migrate({ transforms })).problems).toEqual([]);
    for (const tenant of [A, B]) {
      const found = await next.of(tenant).orders.find({ where: { number: 'n' } });
      expect(found).toMatchObject([{ id: 1, tenantId: tenant, region: tenant }]);
    }
    expect(await next.of(B).orders.ttl(1)).toBeGreaterThan(590);
    expect(await next.store.check()).toEqual({ records: 4, problems: [] });
  });

  test('a unique index is built within tenants on opening, and made global by a migration', async () => {
    const { box, old } = await twins(topology);
    const scoped = { ...KEYED, order: region({ unique: true }) };
    await old.of(B).orders.insert({ id: 2, region: 'north' });
    const error = await openSales(box, scoped, false).catch((error) => error);
    expect(error.message).toMatch(/share a value: 1 and 2 \(.*scopes\)/);
    expect(error.message).not.toContain('acme');
    await old.of(B).orders.delete(2);
    const built = await openSales(box, scoped, false);
    const taken = built.of(A).orders.insert({ id: 2, region: 'north' });
    await expect(taken).rejects.toMatchObject({ ownerId: 1 });

    const next = await openSales(box, { ...KEYED, order: region({ unique: true, global: true }) });
    for (const dryRun of [true, false]) {
      expect(pairsOf(await next.store.migrate({ dryRun }))).toEqual([[`${A} 1`, `${B} 1`]]);
    }
    await built.of(B).orders.update(1, { region: 'south' });
    expect(statuses(await next.store.migrate())).toEqual(['done']);
    const refused = next.of(A).orders.insert({ id: 2, region: 'south' });
    await expect(refused).rejects.toMatchObject({ name: 'UniqueViolationError' });
    expect((await next.store.check()).problems).toEqual([]);
  });

  test('the key is lost, once no two records would share an id or a value', async () => {
    const { box, old } = await twins(topology, { onDelete: 'ignore' });
    await old.of(B).orders.insert({ id: 2, number: 'm' });
    await old.of(A).orders.insert({ id: 3, number: 'm' });
    const next = await openSales(box, { onDelete: 'ignore' });
    for (const dryRun of [true, false]) {
      const report = await next.store.migrate({ dryRun });
      expect(statuses(report)).toEqual(['blocked']);
      const ids = report.problems.filter(({ index }) => index === 'id');
      expect(pairsOf({ problems: ids })).toEqual([
        [`${A} c`, `${B} c`],
        [`${A} 1`, `${B} 1`],
      ]);
      expect(pairsOf(report)).toContainEqual([`${A} 3`, `${B} 2`]);
    }
    expect(await old.all.orders.count()).toBe(4);
    await old.of(B).customers.delete('c');
    await old.of(B).orders.delete(1);
    await old.of(A).orders.delete(3);
    expect((await next.store.migrate()).problems).toEqual([]);
    expect(await next.orders.find({ orderBy: { id: 'asc' }, include: ['customer'] })).toMatchObject(
      [
        { id: 1, tenantId: A, customer: { id: 'c' } },
        { id: 2, tenantId: B },
      ],
    );
    expect(await next.store.check()).toEqual({ records: 3, problems: [] });
    expect(await leftovers(box)).toEqual([]);
  });

  test('another field becomes the key, and children must follow their parents', async () => {
    const { box, old } = await twins(topology);
    await old.of(B).customers.update('c', { region: 'south' });
    await old.of(B).orders.update(1, { region: 'east' });
    const next = await openSales(box, { key: 'region' });
    const { problems } = await next.store.migrate();
    expect(problems).toMatchObject([{ entity: 'order', id: 1, scope: B }]);
    await old.of(B).orders.update(1, { region: 'south' });
    expect((await next.store.migrate()).problems).toEqual([]);
    expect(await next.of('south').orders.find()).toMatchObject([{ id: 1, tenantId: B }]);
    expect(await next.store.check()).toEqual({ records: 4, problems: [] });
  });

  test('indexes are restored after Redis has lost the schema', async () => {
    const { box, old } = await twins(topology);
    const key = `${box.prefix}:{order}:meta:schema`;
    const before = await box.client.get(key);
    const next = await openSales(box, { ...KEYED, order: region({ unique: true }) }, false);
    await box.client.set(key, before);
    for (const one of await box.keys()) {
      if (/:order:(idx:)?region/.test(one)) await box.client.del(one);
      if (/:order:meta:epoch/.test(one)) await box.client.set(one, JSON.parse(before).epoch);
    }
    const taken = next.of(B).orders.insert({ id: 2, region: 'north' });
    await expect(taken).rejects.toMatchObject({ ownerId: 1 });
    expect(await next.of(A).orders.count({ where: { region: 'north' } })).toBe(1);
    expect(await old.store.check()).toEqual({ records: 4, problems: [] });
  });
});

test('a transform cannot move a record to another tenant, or give it a parent there', async () => {
  const { box, old } = await twins();
  await old.of(A).customers.insert({ id: 'd' });
  const { store } = await openSales(box, { ...KEYED, schemaVersion: 1 });
  const run = (change) =>
    store.migrate({
      transforms: [
        { entity: 'customer', version: 1, up() {} },
        { entity: 'order', version: 1, up: (order) => ({ ...order, ...change }) },
      ],
    });
  const problem = (text) => [{ id: 1, scope: B, message: expect.stringContaining(text) }];
  expect((await run({ tenantId: A })).problems).toMatchObject(problem("keep the record's tenant"));
  expect((await run({ customerId: 'd' })).problems).toMatchObject(problem('no record of customer'));
});

test('events that name the tenants of the old key must be given up, and reach no new one', async () => {
  const box = await sandbox();
  const old = await openSales(box, { ...KEYED, events: true });
  await old.of('north').orders.insert({ id: 1, region: 'south' });
  const next = await openSales(box, { key: 'region', events: true });
  await expect(next.store.migrate()).rejects.toThrow('drop: true');
  expect((await next.store.migrate({ drop: true })).problems).toEqual([]);
  const { orders } = next.of('north');
  await orders.insert({ id: 2 });
  expect(brief(await take(await orders.events({ from: 'start' }), 1))).toEqual(['insert 2']);
  const group = await orders.consume({ group: 'mail', from: 'start' });
  expect(brief(await take(group, 1))).toEqual(['insert 2']);
});

test.each(['before', 'during'])(
  "a group keeps its partitions if a tenant's structure gets data %s the migration",
  async (when) => {
    const { box, old } = await twins();
    const fill = () => old.store.scope(A).counter('visits', { group: 'sales' }).increment('x');
    if (when === 'before') await fill();
    const next = await openSales(box, { ...KEYED, partitions: 61, schemaVersion: 1 });
    const transforms = [
      { entity: 'customer', version: 1, up() {} },
      { entity: 'order', version: 1, up: async () => void (await fill()) },
    ];
    await expect(next.store.migrate({ transforms })).rejects.toThrow('counter visits');
    await old.of(A).customers.delete('c');
    expect(await old.store.check()).toEqual({ records: 2, problems: [] });
  },
);

test('an unbuilt global index refuses a duplicate, and names no owner in another tenant', async () => {
  const { box, old } = await twins();
  const next = await openSales(box, { ...KEYED, order: region({ unique: true, global: true }) });
  const take = (tenant) => next.of(tenant).orders.insert({ id: 2, region: 'north' });
  await expect(take('other')).rejects.toMatchObject({ name: 'UniqueViolationError', ownerId: '' });
  // Whichever of the two got the claim, the other holds the value without one.
  const [claim] = (await box.keys()).filter((key) => /:order:region:north$/.test(key));
  const [owner, holder] = (await box.client.get(claim)) === 'acme:1' ? [A, B] : [B, A];
  await old.of(owner).orders.delete(1);
  await expect(take(owner)).rejects.toMatchObject({ name: 'UniqueViolationError', ownerId: '' });
  await expect(take(holder)).rejects.toMatchObject({ ownerId: 1 });
});

test('a new rule on a shared parent builds its indexes, which go with an undeclared key', async () => {
  const box = await sandbox();
  const shared = { group: undefined, orderKey: 'tenantId' };
  const old = await openSales(box, { ...shared, order: { customer: null } });
  await old.customers.insertMany([{ id: 'c' }, { id: 'd' }]);
  for (const tenant of [A, B]) await old.of(tenant).orders.insert({ id: 1, customerId: 'c' });
  await old.of(B).orders.insert({ id: 2, customerId: 'd' });
  const ruled = await openSales(box, shared);
  const built = (await ruled.store.migrate()).steps.map(({ subject }) => subject);
  expect(built).toEqual(['customerId', 'customerId~all']);
  await ruled.customers.delete('c');
  expect(await ruled.all.orders.count()).toBe(1);

  const plain = await openSales(box, { group: undefined, order: { tenantId: null } });
  expect((await plain.store.migrate()).problems).toEqual([]);
  await plain.orders.insert({ id: 3, customerId: 'd' });
  expect(await box.client.hget(plain.orders.keyOf(2), 'tenantId')).toBe(B);
  expect((await box.keys()).filter((key) => key.includes('~all'))).toEqual([]);
  expect(await plain.store.check()).toEqual({ records: 3, problems: [] });
});
