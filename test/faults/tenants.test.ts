import { setTimeout as sleep } from 'node:timers/promises';
import { partitionOfTenant } from '../../src/engine/keys/scoped-id';
import { TENANT_PARTITIONS } from '../../src/schema/partition-key';
import { startClusterProxy } from '../support/proxy';
import { seeded } from '../support/random';
import { startCluster } from '../support/servers';
import { beginSlotMove, locateSlot } from '../support/slots';
import { afterTest } from '../support/store';
import { TENANTS } from './market';
import { startMarket } from './market-workload';
import { SCALE } from './workload';
import { SEED } from './writers';

jest.setTimeout(90_000 * SCALE);

const CUT_POINTS = ['before-request', 'before-reply', 'mid-reply'] as const;
const hashtagOf = (tenant) => `{sales.${partitionOfTenant(tenant, TENANT_PARTITIONS)}}`;

test('tenants keep their data while slots move, a shard joins, and writers and connections die', async () => {
  const random = seeded(SEED);
  const servers = await startCluster({ spares: 1 });
  afterTest(() => servers.stop());
  const [spare] = servers.spares;
  const { proxies, nodes, natMap, stop } = await startClusterProxy([...servers.nodes, spare]);
  afterTest(stop);
  // The writers are told of the first three masters only.
  const cluster = { nodes: nodes.slice(0, -1), natMap };
  const work = await startMarket(servers.nodes[0].url, { cluster });

  async function cut(among = proxies) {
    const point = random.pick(CUT_POINTS);
    const match = random.pick([/multi.*:order:/is, /:tally:/, /multi.*:customer:/is]);
    await Promise.race(among.map((proxy) => proxy.cut(point, match)));
    for (const proxy of among) proxy.clear();
  }

  const faultAt = (step) => (step % 6 === 4 ? work.replaceWriter : cut);

  /** Moves a slot, with a fault while its keys are on two masters. */
  async function move(hashtag, to, fault: () => Promise<unknown>) {
    const moving = await beginSlotMove(servers, hashtag, to);
    await moving.moveKeys(1 + random.int(12));
    await Promise.all([fault(), sleep(random.int(100)).then(moving.finish)]);
    await work.progress();
  }

  for (let i = 0; i < 3 * SCALE; i++) {
    const hashtag = hashtagOf(TENANTS[i % TENANTS.length]);
    const to = random.pick((await locateSlot(servers.nodes[0], hashtag)).others);
    await move(hashtag, to, faultAt(i));
  }

  await Promise.all([servers.join(spare), work.replaceWriter()]);
  // The busiest tenants go first. The last hashtag holds the stored schema of the orders.
  const given = [...new Set(TENANTS.map(hashtagOf))].slice(0, SCALE > 1 ? 20 : 5).concat('{order}');
  for (const [i, hashtag] of given.entries()) {
    await move(hashtag, spare, faultAt(i));
  }
  for (let i = 0; i < 3 * SCALE; i++) {
    await cut(proxies.slice(-1));
    await work.progress();
  }

  await work.verify();
  expect(await spare.call('INFO', 'commandstats')).toContain('cmdstat_exec');
});
