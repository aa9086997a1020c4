import { gitUrl, INSTALL_TIMEOUT_MS, installPacked } from '../support/packed';
import { standaloneUrl } from '../support/servers';
import { buildConsumer, consumers } from './builds';
import { expectShopOutput } from './shop-output';

let project;

beforeAll(async () => {
  project = await installPacked({ from: await gitUrl() });
}, INSTALL_TIMEOUT_MS);

test.each([
  ['import', consumers.tsx],
  ['require', consumers.swc],
])('installed from a git URL, it runs the example by %s', async (_how, consumer) => {
  const run = await buildConsumer(project, consumer);
  expectShopOutput(await run('main', standaloneUrl()));
});
