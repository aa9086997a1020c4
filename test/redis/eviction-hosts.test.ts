import fs from 'node:fs';
import path from 'node:path';
import { audit } from '../../src/tools/audit/audit';
import { keywright } from '../cli/run';
import { startProxy } from '../support/proxy';
import { ROOT } from '../support/root';
import { startCluster } from '../support/servers';
import { afterTest } from '../support/store';
import { openUsers, ownServer } from './entities';

/** A server whose INFO has these lines in place of Redis's own on its memory cap. */
async function reporting(...lines: string[]) {
  const proxy = await startProxy(await ownServer());
  afterTest(() => proxy.stop());
  proxy.rewrite(/info\r\n\$6\r\nmemory/i, (text) =>
    [text.replace(/^maxmemory.*\r\n/gm, '').trimEnd(), ...lines, ''].join('\r\n'),
  );
  return proxy.url;
}

test.each(['standalone', 'cluster'])('the documented ACL shows the policy on %s', async (kind) => {
  const docs = fs.readFileSync(path.join(ROOT, 'docs/clusters.md'), 'utf8');
  const acl = /^ACL SETUSER .*$/m.exec(docs)![0].split(' ');
  const cluster = kind === 'cluster' ? await startCluster() : undefined;
  afterTest(() => cluster?.stop());
  const servers = cluster?.masters ?? [await ownServer()];
  for (const server of servers) {
    await server.call(...acl);
    if (cluster && (await server.call('INFO', 'server'))!.includes('redis_version:6.')) {
      await server.call(...acl.slice(0, 3), ...docs.match(/\+cluster\|\w+/g)!);
    }
  }
  const url = servers[0].url.replace('//', '//shop:password@');
  expect(await (await openUsers(url)).users.insert({ id: 1 })).toMatchObject({ id: 1 });
  await servers.at(-1)!.call('CONFIG', 'SET', 'maxmemory', '100mb');
  await servers.at(-1)!.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
  await expect(openUsers(url)).rejects.toThrow(/allkeys-lru/);
});

test('allkeys-lru is refused where INFO has no maxmemory', async () => {
  const url = await reporting('maxmemory_policy:allkeys-lru');
  await expect(openUsers(url)).rejects.toThrow(/allkeys-lru/);
});

test.each([
  ['noeviction', false],
  ['volatile-lru', true],
])('%s opens where INFO has no maxmemory', async (policy, possible) => {
  const { store } = await openUsers(await reporting(`maxmemory_policy:${policy}`));
  expect(await store.context.eviction.possible()).toBe(possible);
});

test.each([
  [['maxmemory:1000000', 'maxmemory_policy:optimistic-volatile'], /optimistic-volatile/],
  [['maxmemory:0', 'maxmemory_policy:eviction'], /maxmemory-policy eviction/],
  [[], /no maxmemory_policy/],
])('%j is refused unless the policy vouches for the server', async (lines, cause) => {
  const url = await reporting(...lines);
  await expect(openUsers(url)).rejects.toThrow(cause);
  expect(await (await openUsers(url, { eviction: 'never' })).users.count()).toBe(0);
});

test('the command line reads from such a server, and writes only when told to', async () => {
  const url = await reporting('maxmemory_policy:optimistic-volatile');
  await (await openUsers(url, { eviction: 'accept' })).users.insert({ id: 1 });
  const run = (...args) => keywright([...args, '--url', url, '--prefix', 'shop']);
  expect((await run('audit')).stdout).toMatch(/\d+ keys matching shop/);
  expect(await run('get', 'user', '1')).toMatchObject({ code: 0 });
  expect(await run('dump')).toMatchObject({ code: 0 });
  expect((await run('check', '--repair')).stderr).toMatch(/pass --accept-eviction\.$/m);
  expect(await run('check', '--repair', '--accept-eviction')).toMatchObject({ code: 0 });
}, 30_000);

test.each([
  [['maxmemory_policy:optimistic-volatile'], true],
  [['maxmemory:0', 'maxmemory_policy:eviction'], true],
  [['maxmemory_policy:allkeys-lru'], true],
  [['maxmemory:0', 'maxmemory_policy:allkeys-lru'], false],
  [['maxmemory_policy:volatile-lru'], false],
])('the audit judges %j as a store does', async (lines, risky) => {
  const { store } = await openUsers(await reporting(...lines), { eviction: 'accept' });
  const { findings } = await audit(store.context.connection);
  expect(findings.map(({ rule }) => rule)).toEqual(risky ? ['eviction-policy'] : []);
});
