import path from 'node:path';
import { runChild } from '../../support/child';
import { clusterNodes, standaloneUrl, topologies } from '../../support/servers';
import { sandbox } from '../../support/store';

async function run(topology, when) {
  const { prefix } = await sandbox(topology);
  const [{ host, port }] = clusterNodes();
  const url = topology === 'cluster' ? `redis://${host}:${port}` : standaloneUrl();
  return runChild(path.join(__dirname, 'mocked.ts'), { args: [url, prefix, when] });
}

test.each(topologies)('%s: calls answer under mock.timers, and the process ends', async (one) => {
  expect(await run(one, 'after')).toMatchObject({ code: 0, stdout: 'done\n' });
});

test('a store does not open if the timers were mocked before Keywright loaded', async () => {
  expect((await run('standalone', 'before')).stdout).toMatch(/import it before you enable/);
});
