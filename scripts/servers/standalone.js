const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { call } = require('./call');
const { HOST, reservePort } = require('./ports');
const { launch, ownDirectory } = require('./server-process');

function makeCertificate(dir) {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost
    -addext subjectAltName=DNS:localhost,IP:${HOST} -keyout key.pem -out cert.pem`;
  execFileSync('openssl', request.split(/\s+/), { cwd: dir, stdio: 'pipe' });
  const caFile = path.join(dir, 'cert.pem');
  return { ca: fs.readFileSync(caFile, 'utf8'), caFile };
}

/** Starts a server of any kind from configuration lines and command-line arguments. */
async function startServer({ config = [], args = [], password, tls: useTls = false }) {
  const { port, release } = await reservePort();
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'keywright-redis-'));
  const removeDirectory = ownDirectory(dir);
  const configFile = path.join(dir, 'redis.conf');
  let current;
  let tls;

  async function restart() {
    await current?.kill();
    current = await launch(dir, [configFile, ...args]);
  }
  async function stop() {
    await current?.kill();
    removeDirectory();
    release();
  }

  try {
    const lines = [`bind ${HOST}`, `port ${useTls ? 0 : port}`, ...config];
    if (password) {
      lines.push(`requirepass ${JSON.stringify(password)}`);
      lines.push(`masterauth ${JSON.stringify(password)}`);
    }
    if (useTls) {
      tls = makeCertificate(dir);
      lines.push(`tls-port ${port}`, 'tls-auth-clients no', 'tls-ca-cert-file cert.pem');
      lines.push('tls-cert-file cert.pem', 'tls-key-file key.pem');
    }
    fs.writeFileSync(configFile, `${lines.join('\n')}\n`);
    await restart();
  } catch (error) {
    await stop();
    throw error;
  }

  const credentials = password ? `:${encodeURIComponent(password)}@` : '';
  return {
    host: HOST,
    port,
    url: `${useTls ? 'rediss' : 'redis'}://${credentials}${HOST}:${port}`,
    get pid() {
      return current.pid;
    },
    dir,
    tls,
    call: (...command) => call({ host: HOST, port, password, ca: tls?.ca }, command),
    kill: () => current.kill(),
    restart,
    stop,
  };
}

function startRedis(options = {}) {
  return startServer({ ...options, config: ['save ""', 'repl-diskless-sync-delay 0'] });
}

module.exports = { startRedis, startServer };
