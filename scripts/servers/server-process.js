const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { findRedisServer } = require('../programs');
const { until } = require('./until');

const READY = /Ready to accept connections|Sentinel ID is/;

/**
 * Runs a shell command when this process ends, however it ends: the shell waits on a pipe that
 * the system then closes. Returns a function that calls it off.
 */
function whenThisProcessEnds(script, argument) {
  const shell = spawn('/bin/sh', ['-c', `read line || { ${script}; }`, 'sh', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  shell.stdin.unref();
  return () => void shell.kill('SIGKILL');
}

/** Makes sure that `dir` goes when this process does. Returns a function that removes it now. */
function ownDirectory(dir) {
  const cancel = whenThisProcessEnds('sleep 1; rm -rf "$1"', dir);
  return () => {
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    cancel();
  };
}

/** Runs `redis-server` in `dir`, and resolves once its own log says that it is ready. */
async function launch(dir, args) {
  const logFile = path.join(dir, 'server.log');
  const log = fs.openSync(logFile, 'w');
  const child = spawn(findRedisServer(), args.map(String), {
    cwd: dir,
    stdio: ['ignore', log, log],
  });
  fs.closeSync(log);
  await once(child, 'spawn');
  child.once('exit', whenThisProcessEnds('kill -9 "$1"', String(child.pid)));
  child.unref();

  const running = () => child.exitCode === null && child.signalCode === null;
  async function kill() {
    if (!running()) return;
    child.ref();
    child.kill('SIGKILL');
    await once(child, 'exit');
  }

  try {
    await until('redis-server is ready', () => {
      const wasRunning = running();
      const output = fs.readFileSync(logFile, 'utf8');
      if (!wasRunning) throw new Error(`redis-server exited at the start:\n${output}`);
      return READY.test(output);
    });
  } catch (error) {
    await kill();
    throw error;
  }
  return { pid: child.pid, kill };
}

module.exports = { launch, ownDirectory };
