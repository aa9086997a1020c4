// Builds the package and the shop, then serves the shop on REDIS_URL or else on a throwaway server.
const { startRedis } = require('../../scripts/redis-servers');
const { run, script } = require('../../scripts/run');

async function main() {
  run(process.execPath, ['scripts/build.js']);
  run(process.execPath, [require.resolve('typescript/bin/tsc'), '--project', __dirname]);
  // The server ends with this process.
  process.env.REDIS_URL ??= (await startRedis()).url;
  require('./dist/main');
}

script(main);
