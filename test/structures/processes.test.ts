import path from 'node:path';
import { startChild } from '../support/child';
import { clusterNodes, standaloneUrl, topologies, until } from '../support/servers';
import { afterTest } from '../support/store';
import { ascending, openStore, range } from './setup';

describe.each(topologies)('several processes on %s', (topology) => {
  /** Kills one process in the middle of a job, while two more do the same job. */
  async function runWithKill(prefix, job, settings = {}) {
    const redis = topology === 'cluster' ? clusterNodes()[0] : standaloneUrl();
    const children = range(3).map(() => startChild(path.join(__dirname, 'worker.ts')));
    afterTest(() => Promise.all(children.map((child) => child.kill())));
    const [victim, ...survivors] = children;
    victim.send({ redis, prefix, job, ...settings, stick: true });
    await victim.next((message) => message === 'stuck');
    for (const child of survivors) child.send({ redis, prefix, job, ...settings });
    await victim.kill();
    return {
      survivors,
      reports: () => children.flatMap(({ messages }) => messages).filter((one) => one !== 'stuck'),
      async exitByThemselves() {
        for (const child of survivors)
          expect(await child.exited).toMatchObject({ code: 0, stderr: '' });
      },
    };
  }

  test('a lock excludes, and fencing and sequence numbers never repeat', async () => {
    const { prefix } = await openStore(topology);
    const run = await runWithKill(prefix, 'work', { rounds: 40 });
    await run.exitByThemselves();
    const reports = run.reports().sort((a, b) => a.fence - b.fence);
    expect(reports.map(({ total }) => total)).toEqual(range(81).map((n) => n + 1));
    for (const name of ['fence', 'number'])
      expect(new Set(reports.map((one) => one[name])).size).toBe(81);
  }, 60_000);

  test('a queue loses nothing, and close lets blocked consumers exit', async () => {
    const { store, prefix } = await openStore(topology);
    await store.queue('q').pushMany(1, range(100));
    const run = await runWithKill(prefix, 'consume');
    await until('every message', () => run.reports().length >= 100, 40_000);
    for (const child of run.survivors) child.send('close');
    await run.exitByThemselves();
    expect(ascending(run.reports().map(({ value }) => value))).toEqual(range(100));
    expect(await store.queue('q').pending(1)).toBe(0);
  }, 60_000);

  test('one process takes over the load of one that died', async () => {
    const { store, prefix } = await openStore(topology);
    const run = await runWithKill(prefix, 'load');
    await run.exitByThemselves();
    const value = await store.cache('c').get(1);
    expect([run.reports(), await store.counter('loads').get(1)]).toEqual([
      [{ value }, { value }],
      2,
    ]);
  }, 60_000);
});
