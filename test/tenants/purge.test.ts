import { BeforeDelete, Entity, Field, PartitionKey, PrimaryKey, ScopeError } from 'keywright';
import { ImportLog } from '../../src/tools/import/import-log';
import { seeded } from '../support/random';
import { sandbox } from '../support/store';
import { defineShop, TENANTS } from './shop';
import { take } from './take';

const SECRET = 'secret';
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function read(client, key, type) {
  if (type === 'string') return client.get(key);
  if (type === 'hash') return client.hgetall(key);
  if (type === 'set') return client.smembers(key);
  if (type === 'list') return client.lrange(key, 0, -1);
  return type === 'zset' ? client.zrange(key, '0', '-1') : client.xrange(key, '-', '+');
}

/** The keys whose name or content has a text. */
async function keysHolding({ client, keys }, text = SECRET) {
  const holds = async (key) => {
    const content = await read(client, key, await client.type(key));
    return JSON.stringify([key, content]).includes(text) ? [key] : [];
  };
  return (await Promise.all((await keys()).map(holds))).flat();
}

async function openShop(topology, options = {}, policy = {}) {
  const box = await sandbox(topology);
  const shop = defineShop({ partitions: 1, events: { values: true }, ...options });
  const store = await box.open(shop.entities, { policy });
  const orders = (tenant): any => store.scope(tenant).repository(shop.Order);
  const customers = (tenant): any => store.scope(tenant).repository(shop.Customer);
  const all: any = store.acrossScopes().repository(shop.Order);
  return { ...box, ...shop, store, orders, customers, all };
}

async function leavePending(group) {
  const loop = group[Symbol.asyncIterator]();
  await loop.next();
  await loop.return();
}

const someOrders = (count, word) =>
  Array.from({ length: count }, (_, id) => ({ id, number: `${word}-${id}`, total: id % 7 }));

describe.each(['standalone', 'cluster'])('purge on %s', (topology) => {
  test.each([
    ['hash', 1],
    ['protobuf', 4],
  ])('removes one tenant from %s records in %i partitions', async (storage, partitions) => {
    const shop = await openShop(topology, { storage, partitions, onDelete: 'restrict' });
    const { orders, customers, store } = shop;
    for (const [at, tenant] of TENANTS.entries()) {
      const word = tenant === 'acme' ? SECRET : `plain${at}`;
      await customers(tenant).insert({ id: 'c', email: `${word}@example.com` });
      await orders(tenant).insertMany(
        someOrders(3, word).map((one) => ({ ...one, customerId: 'c' })),
      );
    }
    await orders('acme').insert({ id: 8, number: `${SECRET}-expiring` }, { ttl: 60 });
    await orders('acme').insert({ id: 9, number: `${SECRET}-expired` }, { ttl: 0.01 });
    await orders('acme').consume({ group: 'mail' });
    await orders('ac').consume({ group: 'mail' });
    await pause(15);
    expect(await keysHolding(shop)).not.toEqual([]);

    const acme = (await shop.open([])).scope('acme'); // it has no classes
    expect(await acme.purge()).toEqual({
      records: { customer: 1, order: 4 },
      structureKeys: 0,
      consumerGroups: 1,
      events: 6,
    });
    expect(await keysHolding(shop)).toEqual([]);
    expect((await store.check()).problems).toEqual([]);
    expect(await shop.all.consumerGroups()).toMatchObject([{ scope: 'ac' }]);
    for (const tenant of TENANTS)
      expect(await orders(tenant).count()).toBe(tenant === 'acme' ? 0 : 3);
    expect(await acme.purge()).toMatchObject({ records: { customer: 0, order: 0 }, events: 0 });
    await customers('ac').insert({ id: 'd', email: `${SECRET}@example.com` });
  });

  test('removes structures, and keeps fences, sequences and held locks', async () => {
    const box = await sandbox(topology);
    const store = await box.open([]);
    const cart = (scope) => scope.map('cart', { type: String, group: 'sales', partitions: 4 });
    const jobs = (scope) => scope.queue('jobs', { type: String });
    const others = [store, ...TENANTS.slice(1).map((tenant) => store.scope(tenant))];
    const acme = store.scope('acme');
    for (const scope of [acme, ...others]) {
      const word = scope === acme ? SECRET : 'plain';
      await cart(scope).set('tenant:acme:1', 'item', word);
      await jobs(scope).push('all', word);
      await jobs(scope).push('all', word);
    }
    await jobs(acme).take('all');
    const held = await acme.lock('job').acquire('1');
    const number = await acme.sequence('invoice').next();

    expect((await acme.purge()).structureKeys).toBeGreaterThanOrEqual(4);
    expect((await acme.purge()).structureKeys).toBe(0);
    for (const scope of others)
      expect(await cart(scope).get('tenant:acme:1', 'item')).toBe('plain');
    const fresh = (await box.open([])).scope('acme');
    expect(await held.release()).toBe(true);
    expect((await fresh.lock('job').acquire('1')).fence).toBeGreaterThan(held.fence);
    expect(await fresh.sequence('invoice').next()).toBeGreaterThan(number);
    await store.close(); // the receipt of its last `take` holds the message
    expect(await keysHolding(box)).toEqual([]);
  });

  test('readers keep their places, and learn of the deletes', async () => {
    const { orders, all, store } = await openShop(topology);
    const [feed, across] = [await orders('b').events(), await all.events()];
    const group = await all.consume({ group: 'g', claimAfter: 0.05 });
    await orders('b').insert({ id: 1, number: 'kept' });
    await orders('a').insert({ id: 1, number: SECRET });
    await take(across, 2);
    await leavePending(group);
    await store.scope('a').purge();
    await orders('b').insert({ id: 2 });
    const shown = (events) => events.map(({ kind, scope, entity }) => [kind, scope, entity?.id]);
    const [before, after] = [
      ['insert', 'b', 1],
      ['insert', 'b', 2],
    ];
    expect(shown(await take(feed, 2))).toEqual([before, after]);
    expect(shown(await take(across, 2))).toEqual([['delete', 'a', undefined], after]);
    expect(shown(await take(group, 4)).sort()).toEqual([
      ['delete', 'a', undefined],
      ['insert', 'a', undefined],
      before,
      after,
    ]);
  });
});

test('purges that share a long stream undo nothing of each other, while a tenant writes', async () => {
  const shop = await openShop('standalone');
  const { orders, store, all } = shop;
  const feed = await all.events();
  await all.consume({ group: 'backlog' });
  for (const tenant of ['a', 'b']) await orders(tenant).insertMany(someOrders(1200, SECRET));
  let [written, purging] = [0, true];
  const writing = (async () => {
    while (purging) await orders('c').insert({ id: written++ });
  })();
  await Promise.all(['a', 'b'].map((tenant) => store.scope(tenant).purge()));
  purging = false;
  await writing;
  expect(await keysHolding(shop)).toEqual([]);
  const events = await take(feed, 4800 + written);
  expect(events.filter(({ entity }) => entity)).toHaveLength(written);
  expect(events.filter(({ kind }) => kind === 'gap')).toEqual([]);
  expect((await shop.keys()).filter((key) => key.includes('events:copy'))).toEqual([]);
});

test('a purge that was stopped is finished by the next', async () => {
  const shop = await openShop('standalone');
  const { connection } = (shop.store as any).context;
  await shop.orders('b').insertMany(someOrders(2100, 'plain'));
  await shop.orders('a').insertMany(someOrders(300, SECRET));
  const evaluate = connection.evaluate.bind(connection);
  const spy = jest.spyOn(connection, 'evaluate');
  let failures = 0;
  for (let finished = false; !finished;) {
    let left = failures * 4;
    spy.mockImplementation((...args) =>
      left-- > 0 ? evaluate(...args) : Promise.reject(new Error('stopped')),
    );
    await shop.store
      .scope('a')
      .purge()
      .then(
        () => (finished = true),
        (error) => {
          expect(error.message).toBe('stopped');
          failures++;
        },
      );
  }
  spy.mockRestore();
  expect(failures).toBeGreaterThan(3);
  expect(await keysHolding(shop)).toEqual([]);
  expect((await shop.store.check()).problems).toEqual([]);
  expect(await shop.orders('b').count()).toBe(2100);
});

test.each([1, 2, 3])('no bound of an index page keeps a value (seed %i)', async (seed) => {
  const random = seeded(seed);
  const box = await sandbox();
  const { Order, entities } = defineShop({ partitions: 1 });
  const open = () => box.open(entities, { policy: { pageSize: 4 } });
  const [store, stale] = [await open(), await open()];
  const counts = new Map([...'abcdef'].map((letter) => [`${letter}-tenant`, 1 + random.int(60)]));
  const orders = (from, tenant): any => from.scope(tenant).repository(Order);
  for (const [tenant, count] of counts) {
    await orders(stale, tenant).insertMany(someOrders(count, 'n'));
    await (stale as any).sessions.tables[1].flush();
  }
  for (let round = 0; round < 3; round++) {
    const tenant = random.pick([...counts.keys()]);
    await store.scope(tenant).purge();
    expect(await keysHolding(box, tenant)).toEqual([]);
    await orders(stale, tenant).insertMany(someOrders(3, 'again'));
    await (stale as any).sessions.tables[1].flush();
    counts.set(tenant, 3);
  }
  for (const [tenant, count] of counts) {
    expect(await orders(store, tenant).find({ orderBy: { total: 'asc' } })).toHaveLength(count);
  }
  expect((await store.check()).problems).toEqual([]);
});

test('forgets which of its records were imported', async () => {
  const { store } = await openShop('standalone');
  const log = new ImportLog((store as any).context, 'order');
  const sources = ['a', 'b'].map((tenant) => ({ id: '1', key: 'old:1', tenant }));
  await log.add(sources);
  await store.scope('a').purge();
  expect(await log.has(sources)).toEqual([false, true]);
});

test('runs no hook, spares shared entities, and is refused in a transaction', async () => {
  @Entity('note')
  class Note {
    @PartitionKey team: string;
    @PrimaryKey id: number;
    @BeforeDelete refuse() {
      throw new Error('kept');
    }
  }
  @Entity('seat')
  class Seat {
    @PartitionKey team: number;
    @PrimaryKey id: number;
  }
  @Entity('plan')
  class Plan {
    @PrimaryKey id: string;
    @Field() team: string = 'a';
  }
  const store = await (await sandbox()).open([Note, Seat, Plan]);
  const scope = store.scope('a');
  await scope.repository(Note).insert({ id: 1 } as Note);
  await scope.repository(Plan).insert({ id: 'a:1' });
  await expect(scope.transaction(() => scope.purge())).rejects.toThrow(ScopeError);
  expect((await scope.purge()).records).toEqual({ note: 1 });
  expect(await store.repository(Plan).count()).toBe(1);
});

test('a group still gets the gap for a pending event that was dropped', async () => {
  const { orders, all, store } = await openShop('standalone', {
    events: { values: true, max: 2, backlog: 0 },
  });
  const group = await all.consume({ group: 'g' });
  await orders('b').insert({ id: 1 });
  await leavePending(group);
  await orders('a').insert({ id: 1 });
  await store.scope('a').purge();
  expect(await take(group, 3)).toMatchObject([
    { kind: 'gap', missed: 1 },
    { kind: 'insert' },
    { kind: 'delete' },
  ]);
});
