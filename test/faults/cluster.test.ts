import { setTimeout as sleep } from 'node:timers/promises';
import { startClusterProxy } from '../support/proxy';
import { startCluster } from '../support/servers';
import { beginSlotMove, locateSlot } from '../support/slots';
import { afterTest } from '../support/store';
import { SCALE, startWorkload } from './workload';

jest.setTimeout(90_000 * SCALE);

async function cluster(options = {}) {
  const started = await startCluster(options);
  afterTest(() => started.stop());
  return started;
}

test('slots move, a few keys at a time', async () => {
  const servers = await cluster();
  const work = await startWorkload(servers.nodes[0].url);
  for (let i = 0; i < 4 * SCALE; i++) {
    const move = await beginSlotMove(
      servers,
      ['{bank}', '{player.1}', '{tally}', '{player.2}'][i % 4],
    );
    await move.moveKeys(1 + work.random.int(8));
    await sleep(work.random.int(150));
    await move.finish();
    await work.progress();
  }
  await work.verify();
});

test('connections to the nodes are cut', async () => {
  const servers = await cluster();
  const { proxies, nodes, natMap, stop } = await startClusterProxy(servers.nodes);
  afterTest(stop);
  const work = await startWorkload(servers.nodes[0].url, { cluster: { nodes, natMap } });
  for (let i = 0; i < 8 * SCALE; i++) {
    const point = work.random.pick(['before-request', 'before-reply', 'mid-reply'] as const);
    const tag = work.random.pick(['{bank}', '{tally}', '{player.']);
    await Promise.race(proxies.map((proxy) => proxy.cut(point, tag)));
    for (const proxy of proxies) proxy.clear();
    await work.progress(1);
  }
  await work.verify();
});

test('a master is killed, and its replica takes over', async () => {
  const servers = await cluster({ replicas: 1 });
  const work = await startWorkload(servers.nodes[0].url);
  await work.progress(10 * SCALE);
  const { owner } = await locateSlot(servers.nodes[0], '{bank}');
  await servers.nodes.find(({ port }) => port === owner.port).kill();
  await work.progress(10 * SCALE);
  const survivor = servers.nodes.find(({ port }) => port !== owner.port);
  await work.verify({ lossy: true, redis: survivor.url });
});
