import { PrimaryKey, Entity } from 'keywright';
import { clusterNodes, standaloneUrl } from '../support/servers';
import { sandbox } from '../support/store';
import { defineShop } from '../tenants/shop';
import { keywright } from './run';

@Entity('plan')
class Plan {
  @PrimaryKey id: string;
}

async function commandsOn(topology) {
  const box = await sandbox(topology);
  const [{ host, port }] = clusterNodes();
  const url = topology === 'cluster' ? `redis://${host}:${port}` : standaloneUrl();
  const env = { REDIS_URL: url, KEYWRIGHT_PREFIX: box.prefix };
  return { ...box, cli: (line, input = '') => keywright(line.split(' '), { env, input }) };
}

async function openShop(topology = 'standalone') {
  const { Order, entities } = defineShop({ partitions: 4 });
  const box = await commandsOn(topology);
  const store = await box.open([...entities, Plan]);
  await store.scope('acme').repository(Order).insert({ id: 1, total: 5 });
  await store.scope('a*').repository(Order).insert({ id: 1, total: 7 });
  await store.repository(Plan).insert({ id: 'p' });
  return { ...box, store, Order };
}

test('get and find read one tenant, and all only when asked', async () => {
  const { cli } = await openShop('cluster');
  const json = async (line) => (await cli(`${line} --json`)).values();
  expect(await json('get order 1 --scope a*')).toEqual([{ tenantId: 'a*', id: 1, total: 7 }]);
  expect(await json('find order total>1 --scope acme')).toMatchObject([{ total: 5 }]);
  expect(await json('find order --all-scopes --order total:desc --select total')).toEqual([
    { tenantId: 'a*', id: 1, total: 7 },
    { tenantId: 'acme', id: 1, total: 5 },
  ]);
  expect(await json('find order --all-scopes --count')).toEqual([2]);
  expect(await json('get plan p --scope acme')).toEqual([{ id: 'p' }]);
  for (const line of ['get order 1', 'find order', 'find order --scope=']) {
    const refused = { code: 2, stdout: '', stderr: expect.stringContaining('scope') };
    expect(await cli(line)).toMatchObject(refused);
  }
});

test('schema and check show tenants', async () => {
  const { cli, client, store, Order } = await openShop();
  const { stdout } = await cli('schema customer');
  expect(stdout).toMatch(/tenantId +string +partition key/);
  expect(stdout).toMatch(/email +email +unique, global/);
  await client.del(store.scope('acme').repository(Order).keyOf(1));
  expect((await cli('check order')).stdout).toMatch(
    /scope +id[^]*missing-record +order +id +acme +1 /,
  );
});

test('one tenant is dumped, restored and imported', async () => {
  const { cli, client, prefix, store, Order } = await openShop();
  const target = await commandsOn('cluster');
  const { stdout: own } = await cli('dump --scope acme');
  expect(own).not.toMatch(/a\*|plan/);
  expect(await target.cli('restore - --scope acme', own)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Restored 1 record;'),
  });
  const failed = (code, text) => ({ code, stderr: expect.stringContaining(text) });
  expect(await target.cli('restore - --scope acm', own)).toMatchObject(failed(1, 'nothing of'));
  expect(await cli('dump --scope acm')).toMatchObject(failed(2, 'nothing to dump'));
  expect(await cli('dump plan --scope acme')).toMatchObject(failed(2, 'no partition key'));

  await client.hset(`${prefix}:old:2`, 'total', 9);
  const line = `import order ${prefix}:old:{id} --layout hash`;
  expect((await cli(line)).stdout).toMatch(/tenantId is missing.*--rename, or import with --scope/);
  expect(await cli(`${line} --scope acme`)).toMatchObject({ code: 0 });
  expect(await store.scope('acme').repository(Order).findById(2)).toMatchObject({ total: 9 });
});
