// @ts-check
// This folder is JavaScript because the project's scripts run it from a checkout, before any build.
const fs = require('node:fs');
const path = require('node:path');
const { temporaryDirectory } = require('./directory');
const { HOST, reservePort } = require('./ports');
const { launch } = require('./server-process');

/**
 * Starts a throwaway server on loopback. It and its files go at `stop()`, or with this process.
 * @param {import('./server-process').Launcher} launcher
 * @param {object} options
 * @param {(place: { port: number, dir: string }) => string[]} options.configure Gives the lines of its configuration.
 * @param {(string | number)[]} [options.args] More arguments, which override those lines.
 */
async function startServerProcess(launcher, { configure, args = [] }) {
  const { port, release } = await reservePort();
  const { dir, remove } = temporaryDirectory('keywright-redis');
  const configFile = path.join(dir, 'redis.conf');
  /** @type {Awaited<ReturnType<typeof launch>> | undefined} */
  let current;

  async function kill() {
    await current?.kill();
  }
  async function restart() {
    await kill();
    current = await launch(launcher, dir, [configFile, ...args]);
  }
  async function stop() {
    await kill();
    remove();
    release();
  }

  try {
    fs.writeFileSync(configFile, [`bind ${HOST}`, ...configure({ port, dir }), ''].join('\n'));
    await restart();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    host: HOST,
    port,
    dir,
    get pid() {
      return current?.pid;
    },
    kill,
    restart,
    stop,
  };
}

module.exports = { startServerProcess };
