// The programs that development needs besides Node.
const { onPath } = require('../src/testing/server/on-path');
const { findProgram } = require('./install/program');

/** The server named by KEYWRIGHT_REDIS_SERVER, else `redis-server`, installed if it is missing. */
function findRedisServer() {
  const chosen = process.env.KEYWRIGHT_REDIS_SERVER;
  if (!chosen) {
    return findProgram('redis-server', {
      conda: 'redis-server',
      debian: 'redis-server redis-tools',
      brew: 'redis',
    });
  }
  const file = onPath(chosen);
  if (!file) throw new Error(`KEYWRIGHT_REDIS_SERVER is "${chosen}", which is not a program.`);
  return file;
}

/** `protoc`, installed if it is missing. */
function findProtoc() {
  return findProgram('protoc', {
    conda: 'libprotobuf',
    debian: 'protobuf-compiler',
    brew: 'protobuf',
  });
}

module.exports = { findProtoc, findRedisServer };
