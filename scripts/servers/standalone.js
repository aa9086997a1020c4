const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { HOST } = require('../../src/testing/server/ports');
const { startServerProcess } = require('../../src/testing/server/server');
const { findRedisServer } = require('../programs');
const { call } = require('./call');

function makeCertificate(dir) {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost
    -addext subjectAltName=DNS:localhost,IP:${HOST} -keyout key.pem -out cert.pem`;
  execFileSync('openssl', request.split(/\s+/), { cwd: dir, stdio: 'pipe' });
  const caFile = path.join(dir, 'cert.pem');
  return { ca: fs.readFileSync(caFile, 'utf8'), caFile };
}

/** Starts a server of any kind from configuration lines and command-line arguments. */
async function startServer({ config = [], args = [], password, tls: useTls = false }) {
  let tls;
  function configure({ port, dir }) {
    const lines = [`port ${useTls ? 0 : port}`, ...config];
    if (password) {
      lines.push(`requirepass ${JSON.stringify(password)}`);
      lines.push(`masterauth ${JSON.stringify(password)}`);
    }
    if (useTls) {
      tls = makeCertificate(dir);
      lines.push(`tls-port ${port}`, 'tls-auth-clients no', 'tls-ca-cert-file cert.pem');
      lines.push('tls-cert-file cert.pem', 'tls-key-file key.pem');
    }
    return lines;
  }

  const server = await startServerProcess(
    { program: findRedisServer(), sleep },
    { configure, args },
  );
  const { host, port } = server;
  const credentials = password ? `:${encodeURIComponent(password)}@` : '';
  return Object.assign(server, {
    url: `${useTls ? 'rediss' : 'redis'}://${credentials}${host}:${port}`,
    tls,
    call: (...command) => call({ host, port, password, ca: tls?.ca }, command),
  });
}

function startRedis(options = {}) {
  return startServer({ ...options, config: ['save ""', 'repl-diskless-sync-delay 0'] });
}

module.exports = { startRedis, startServer };
