// Throwaway Redis servers on loopback, for the tests, the example and the benchmarks.
// Needs nothing but Node. Types and options are in redis-servers.d.ts.
const { startCluster } = require('./servers/cluster');
const { startSentinel } = require('./servers/sentinel');
const { startRedis } = require('./servers/standalone');

module.exports = { startRedis, startCluster, startSentinel };
