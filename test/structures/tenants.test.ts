import fc from 'fast-check';
import { AsyncLocalStorage } from 'node:async_hooks';
import { MAX_TENANT_COUNTERS } from '../../src/engine/rising-counter';
import { sandbox } from '../support/store';
import { defineShop, TENANTS } from '../tenants/shop';
import { collect, latch, named, range } from './setup';

const sales = { group: 'sales' };
const refusal = (name, pattern) => ({ name, message: expect.stringMatching(pattern) });

async function openShop(topology = 'standalone') {
  const box = await sandbox(topology);
  const shop = defineShop();
  const request = new AsyncLocalStorage<string>();
  const store: any = await box.open(shop.entities, { currentScope: () => request.getStore() });
  return { ...box, ...shop, request, store };
}

/** For each kind, how to store a number and how to see it. */
const KINDS = {
  cache: [(one, n) => one.set('id', n), (one) => one.getMany(['id', 'x']), (n) => [n, null]],
  counter: [(one, n) => one.increment('id', n), (one) => one.get('id'), (n) => n],
  map: [(one, n) => one.set('id', 'f', n), (one) => one.get('id', 'f'), (n) => n],
  list: [(one, n) => one.push('id', n), (one) => one.range('id'), (n) => [n]],
  queue: [(one, n) => one.push('id', n), async (one) => (await one.take('id')).value, (n) => n],
  set: [(one, n) => one.add('id', `${n}`), (one) => one.union('id', 'x'), (n) => [`${n}`]],
  leaderboard: [
    (one, n) => one.increment('id', 'm', n),
    (one) => one.score(['id', 'x'], 'm'),
    (n) => n,
  ],
  uniqueCounter: [
    (one, n) => one.addMany('id', range(n).map(String)),
    (one) => one.count('id', 'x'),
    (n) => n,
  ],
  sequence: [
    (one, n) => Promise.all(range(n).map(() => one.next())),
    (one) => one.next(),
    (n) => n + 1,
  ],
  lock: [(one) => one.acquire('id', { timeout: 0 }), (one) => one.tryAcquire('id'), () => null],
} as Record<string, ((...args: any[]) => any)[]>;

describe.each(['standalone', 'cluster'])('on %s', (topology) => {
  test.each([{}, sales, { partitions: 1 }])(
    'each kind is its tenant’s own, with %j',
    async (options) => {
      const { store } = await openShop(topology);
      const owners = [store, ...TENANTS.map((tenant) => store.scope(tenant))];
      for (const [kind, [write, read, expected]] of Object.entries(KINDS)) {
        await Promise.all(owners.map((owner, at) => write(owner[kind]('x', options), at + 1)));
        const seen = await Promise.all(owners.map((owner) => read(owner[kind]('x', options))));
        expect([kind, seen]).toEqual([kind, owners.map((_, at) => expected(at + 1))]);
      }
    },
  );

  test('a cart, a counter and a queue commit with the tenant’s records, or not at all', async () => {
    const { store, Order } = await openShop(topology);
    for (const tenant of TENANTS) {
      const scope = store.scope(tenant);
      const [cart, sold, jobs] = ['map', 'counter', 'queue'].map((kind) => scope[kind]('x', sales));
      const orders = scope.repository(Order);
      await cart.set(9, 'tea', 2);
      const checkOut = (id) =>
        scope.transaction(async (tx) => {
          await tx.structure(sold).increment('tea', await cart.get(9, 'tea'));
          await cart.delete(9);
          await jobs.push('mail', id);
          await orders.insert({ id });
        });
      const state = () =>
        Promise.all([cart.size(9), sold.get('tea'), jobs.size('mail'), orders.count()]);
      await orders.insert({ id: 1 });
      await expect(checkOut(1)).rejects.toMatchObject(named('DuplicateKeyError'));
      expect(await state()).toEqual([1, 0, 0, 1]);
      await checkOut(2);
      expect(await state()).toEqual([0, 2, 1, 2]);
    }
  });

  test('a scope’s transaction refuses another tenant’s structure, message and lock', async () => {
    const { store } = await openShop(topology);
    const [acme, other] = [store.scope('acme'), store.scope('ACME')];
    await other.queue('jobs', sales).push('mail', 1);
    const message = await other.queue('jobs', sales).take('mail');
    const held = await other.lock('stock', sales).acquire(1);
    for (const call of [
      (tx) => tx.structure(other.counter('sold', sales)).increment(1),
      (tx) => tx.structure(acme.queue('jobs', sales)).ack(message),
      (tx) => tx.structure(held).assertHeld(),
    ]) {
      await expect(acme.transaction(call)).rejects.toMatchObject(named('ScopeError'));
    }
    expect(await other.counter('sold', sales).get(1)).toBe(0);
    expect([await message.ack(), await held.release()]).toEqual([true, true]);
  });

  test('no sequence of calls reaches another tenant’s members', async () => {
    const { store, request } = await openShop(topology);
    const following = store.set('tags', { partitions: 2, scoped: true });
    const step = fc.tuple(
      fc.constantFrom(...TENANTS),
      fc.boolean(),
      fc.constantFrom('add', 'remove'),
      fc.constantFrom('a', '1:a', 'id:a'),
      fc.constantFrom('x', 'y'),
    );
    const model = new Map<string, Set<string>>();
    for (const [tenant, follows, call, id, member] of fc.sample(step, { seed: 15, numRuns: 300 })) {
      const tags = follows ? following : store.scope(tenant).set('tags', { partitions: 2 });
      const key = JSON.stringify([tenant, id]);
      const members = model.get(key) ?? new Set();
      model.set(key, members);
      await request.run(tenant, async () => {
        expect(await tags[call](id, member)).toBe(members.has(member) === (call === 'remove'));
        members[call === 'add' ? 'add' : 'delete'](member);
        expect(new Set(await tags.members(id))).toEqual(members);
      });
    }
  });
});

test('a Cluster refuses two tenants in one transaction, even in one partition', async () => {
  const { store } = await openShop('cluster');
  const sold = (tenant) => store.scope(tenant).counter('sold', { partitions: 1 });
  const both = store.transaction(async () => {
    await sold('a').increment(1);
    await sold('b').increment(1);
  });
  await expect(both).rejects.toMatchObject(refusal('CrossSlotError', /two tenants/));
});

test('objects that are named for each request share loads and the order of waiters', async () => {
  const { store } = await openShop();
  const gate = latch();
  const load = jest.fn(() => gate.then(() => Promise.reject(new Error('down'))));
  const loads = range(5).map(() => store.scope('acme').cache('page').getOrLoad(1, load));
  expect(
    await store
      .scope('other')
      .cache('page')
      .getOrLoad(1, () => 7),
  ).toBe(7);
  gate.open();
  for (const outcome of await Promise.allSettled(loads)) expect(outcome.status).toBe('rejected');
  expect(load).toHaveBeenCalledTimes(1);

  const order: number[] = [];
  const lock = () => store.scope('acme').lock('stock');
  await Promise.all(range(20).map((at) => lock().using(1, () => order.push(at))));
  expect(order).toEqual(range(20));
});

test('a tenant’s sequence goes on where it was after the store has forgotten it', async () => {
  const { store } = await openShop();
  const next = (tenant) => store.scope(tenant).sequence('order', { block: 10 }).next();
  expect([await next('acme'), await next('acme')]).toEqual([1, 2]);
  await Promise.all(range(MAX_TENANT_COUNTERS).map(next));
  // The rest of its block has gone with it.
  expect(await next('acme')).toBe(11);
});

test('closing ends a wait that began before the first check of partitions', async () => {
  const { store } = await openShop();
  const taken = store.scope('acme').queue('jobs', sales).take('mail');
  const written = store.scope('acme').counter('sold', sales).increment(1);
  await store.close();
  expect([await taken, await written]).toEqual([null, 1]);
});

describe('scoped: true', () => {
  test('each kind follows the current scope, and with none is a ScopeError', async () => {
    const { store, request, keys } = await openShop();
    const before = await keys();
    for (const [kind, [write, read]] of Object.entries(KINDS)) {
      const one = store[kind]('x', { scoped: true });
      await expect(write(one, 1)).rejects.toMatchObject(named('ScopeError'));
      await expect(read(one)).rejects.toMatchObject(named('ScopeError'));
    }
    expect(await keys()).toEqual(before);
    for (const [kind, [write, read, expected]] of Object.entries(KINDS)) {
      const one = store[kind]('x', { scoped: true });
      await Promise.all(TENANTS.map((tenant, at) => request.run(tenant, () => write(one, at + 1))));
      expect(await read(store.scope(TENANTS[2])[kind]('x'))).toEqual(expected(3));
    }
  });

  test('an iterator keeps its tenant, and a period follows the scope', async () => {
    const { store, request } = await openShop();
    const day = store.leaderboard('news', { period: 'day', scoped: true }).at(new Date(0));
    await request.run('acme', () => day.increment(1, 'tea', 5));
    expect(await request.run('other', () => day.score(1, 'tea'))).toBeNull();
    const standings = request.run('acme', () => day.iterate(1));
    expect(await request.run('other', () => collect(standings))).toMatchObject([{ score: 5 }]);
    await expect(collect(day.iterate(1))).rejects.toMatchObject(named('ScopeError'));
    expect(() => day.keyOf(1)).toThrow(/no current scope/);
  });

  test('tx.structure takes the transaction’s scope, or else the current one', async () => {
    const { store, request } = await openShop();
    const sold = store.counter('sold', { ...sales, scoped: true });
    const sell = (tx) => tx.structure(sold).increment(1);
    await request.run('other', () => store.scope('acme').transaction(sell));
    expect(await request.run('acme', () => store.transaction(sell))).toBe(2);
    expect(await request.run('other', () => sold.get(1))).toBe(0);
    await expect(store.transaction(sell)).rejects.toMatchObject(named('ScopeError'));
  });
});

test('a group’s partitions come from its entities, and are never guessed', async () => {
  const { store, open } = await openShop();
  await store.scope('acme').counter('sold', sales).increment(1);
  expect(() => store.scope('acme').counter('sold', { ...sales, partitions: 8 })).toThrow(
    /remove its/,
  );
  expect(() => store.scope('acme').counter('sold', { scoped: false })).toThrow(/on the store/);

  const worker: any = (await open([])).scope('acme');
  expect(() => worker.counter('sold', sales)).toThrow(/list an entity of that group/);
  for (const kind of ['counter', 'cache']) {
    await expect(worker[kind]('new', { ...sales, partitions: 8 }).get(1)).rejects.toMatchObject(
      refusal('SchemaError', /`partitions: 64`/),
    );
  }
  expect(await worker.counter('sold', { ...sales, partitions: 64 }).get(1)).toBe(1);
});
