import { sandbox } from '../support/store';
import { defineShop, TENANTS } from '../tenants/shop';
import { dump, restored } from '../tools/dump/text';

const sales = { group: 'sales' };

async function openShop(topology, partitions) {
  const box = await sandbox(topology);
  return { ...box, store: (await box.open(defineShop({ partitions }).entities)) as any };
}

async function fill(scope, value) {
  await scope.map('cart', sales).set(9, 'tea', value);
  await scope.queue('jobs', sales).push('mail', value);
  await scope.counter('reads').increment(1, value);
  await scope.sequence('order', { ...sales, start: value }).next();
}

const contents = async (scope) => [
  await scope.map('cart', sales).get(9, 'tea'),
  (await scope.queue('jobs', sales).take('mail', { timeout: 0 }))?.value ?? null,
  await scope.counter('reads').get(1),
  await scope.sequence('order', sales).next(),
];

describe.each(['standalone', 'cluster'])('on %s', (topology) => {
  test.each([4, 7, 1])('a dump of 4 partitions is restored into %i', async (partitions) => {
    const { store } = await openShop(topology, 4);
    await Promise.all(TENANTS.map((tenant, at) => fill(store.scope(tenant), at + 1)));
    await store.set('tags', { partitions: 8 }).add('a:b', 'x');

    const { store: target } = await openShop(topology, partitions);
    await target.set('tags', { partitions: 5 }).add('other', 'y');
    expect(await restored(target, await dump(store))).toMatchObject({ rejected: 0 });
    for (const [at, tenant] of TENANTS.entries()) {
      expect(await contents(target.scope(tenant))).toEqual([at + 1, at + 1, at + 1, at + 2]);
    }
    expect(await target.set('tags', { partitions: 5 }).members('a:b')).toEqual(['x']);
  });

  test('purge empties one tenant’s structures, and its numbers never repeat', async () => {
    const { store } = await openShop(topology, 1);
    for (const tenant of ['acme', 'acme:1']) await fill(store.scope(tenant), 5);
    await store.scope('acme').purge();
    expect(await contents(store.scope('acme'))).toEqual([null, null, 0, 6]);
    expect(await contents(store.scope('acme:1'))).toEqual([5, 5, 5, 6]);
  });
});
