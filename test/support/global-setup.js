const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { findProtoc } = require('../../scripts/programs');
const { startCluster, startRedis } = require('../../scripts/redis-servers');
const { ownDirectory } = require('../../scripts/servers/server-process');

/** Starts the servers that all test files share, and tells the workers where they are. */
module.exports = async function globalSetup() {
  // No test may reach a server that the suite did not start.
  delete process.env.REDIS_URL;
  process.env.PATH += path.delimiter + path.dirname(findProtoc());

  const [standalone, cluster] = await Promise.all([startRedis(), startCluster()]);
  process.env.KEYWRIGHT_TEST_SERVERS = JSON.stringify({
    standaloneUrl: standalone.url,
    clusterNodes: cluster.nodes.map(({ host, port }) => ({ host, port })),
  });
  globalThis.sharedServers = [standalone, cluster];

  process.env.KEYWRIGHT_TEST_SCRATCH = fs.mkdtempSync(path.join(os.tmpdir(), 'keywright-test-'));
  globalThis.removeScratch = ownDirectory(process.env.KEYWRIGHT_TEST_SCRATCH);
};
