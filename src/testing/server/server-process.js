// @ts-check
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { whenThisProcessEnds } = require('./watchdog');

const READY = /Ready to accept connections|Sentinel ID is/;
const POLL_MS = 5;
const MAX_POLLS = 30_000 / POLL_MS;

/**
 * @typedef {object} Launcher
 * @property {string} program The path of `redis-server`.
 * @property {(milliseconds: number) => Promise<unknown>} sleep A pause that fake timers do not stop.
 */

/**
 * Runs `redis-server` in `dir`, and resolves once its own log says that it is ready.
 * @param {Launcher} launcher
 * @param {string} dir
 * @param {(string | number)[]} args
 */
async function launch({ program, sleep }, dir, args) {
  const logFile = path.join(dir, 'server.log');
  const log = fs.openSync(logFile, 'w');
  // The shell becomes the server only when told to, so no server ever runs without its watchdog.
  const command = ['-c', 'read line && exec "$@"', 'sh', program, ...args.map(String)];
  const child = spawn('/bin/sh', command, { cwd: dir, stdio: ['pipe', log, log] });
  fs.closeSync(log);
  await once(child, 'spawn');
  child.once('exit', whenThisProcessEnds('kill -9 "$1"', [String(child.pid)]));
  // If the shell has gone already, the loop below reports it.
  child.stdin?.on('error', () => undefined).end('\n');
  child.unref();

  const running = () => child.exitCode === null && child.signalCode === null;
  async function kill() {
    if (!running()) return;
    child.ref();
    child.kill('SIGKILL');
    await once(child, 'exit');
  }

  for (let polls = 0; ; polls++) {
    const output = fs.readFileSync(logFile, 'utf8');
    if (!running()) throw new Error(`${program} exited at the start:\n${output}`);
    if (READY.test(output)) return { pid: child.pid, kill };
    if (polls === MAX_POLLS) {
      await kill();
      throw new Error(`${program} did not get ready:\n${output}`);
    }
    await sleep(POLL_MS);
  }
}

module.exports = { launch };
