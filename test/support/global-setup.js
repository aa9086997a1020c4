const path = require('node:path');
const { findProtoc, findRedisServer } = require('../../scripts/programs');
const { startCluster, startRedis } = require('../../scripts/redis-servers');
const { temporaryDirectory } = require('../../src/testing/server/directory');

/** Starts the servers that all test files share, and tells the workers where they are. */
module.exports = async function globalSetup() {
  // No test may reach a server that the suite did not start.
  delete process.env.REDIS_URL;
  for (const program of [findProtoc(), findRedisServer()]) {
    process.env.PATH += path.delimiter + path.dirname(program);
  }

  const [standalone, cluster] = await Promise.all([startRedis(), startCluster()]);
  process.env.KEYWRIGHT_TEST_SERVERS = JSON.stringify({
    standaloneUrl: standalone.url,
    clusterNodes: cluster.nodes.map(({ host, port }) => ({ host, port })),
  });
  globalThis.sharedServers = [standalone, cluster];

  const scratch = temporaryDirectory('keywright-test');
  process.env.KEYWRIGHT_TEST_SCRATCH = scratch.dir;
  globalThis.removeScratch = scratch.remove;
};
