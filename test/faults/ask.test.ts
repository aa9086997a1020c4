import path from 'node:path';
import { startChild } from '../support/child';
import { startClusterProxy } from '../support/proxy';
import { startCluster } from '../support/servers';
import { beginSlotMove } from '../support/slots';
import { afterTest } from '../support/store';

test('a process outlives a connection that is cut while it follows an ASK', async () => {
  const servers = await startCluster();
  afterTest(() => servers.stop());
  const { proxies, nodes, natMap, stop } = await startClusterProxy(servers.nodes);
  afterTest(stop);
  const args = [JSON.stringify({ nodes, natMap })];
  const reader = startChild(path.join(__dirname, 'ask-reader.ts'), { args });
  afterTest(() => reader.kill());
  await reader.next((message) => message.ready);

  const move = await beginSlotMove(servers, '{tally}');
  await move.moveKeys();
  reader.send('read');
  await Promise.race(proxies.map((proxy) => proxy.cut('before-request', 'asking')));
  await move.finish();
  expect(await reader.next()).toEqual({ found: { id: 'a', count: 7 } });
});
