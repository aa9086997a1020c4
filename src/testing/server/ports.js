// @ts-check
const { randomInt } = require('node:crypto');
const net = require('node:net');

const HOST = '127.0.0.1';

// All three ranges lie below the ports that systems hand to outgoing connections.
const FIRST_PORT = 15000;
const PORT_COUNT = 5000;
const CLAIM_OFFSET = -5000;
const CLUSTER_BUS_OFFSET = 10000;

/**
 * @param {number} port
 * @returns {Promise<net.Server | null>} Null if the port is taken.
 */
function listen(port) {
  return new Promise((resolve, reject) => {
    const listener = net.createServer((socket) => socket.destroy());
    listener.once('error', (/** @type {NodeJS.ErrnoException} */ error) =>
      error.code === 'EADDRINUSE' ? resolve(null) : reject(error),
    );
    listener.listen({ host: HOST, port, exclusive: true }, () => resolve(listener.unref()));
  });
}

/** @param {number} port */
async function isFree(port) {
  const listener = await listen(port);
  if (listener) await new Promise((resolve) => listener.close(resolve));
  return listener !== null;
}

/**
 * Reserves a port, and its cluster bus port, until `release()` or the end of this process.
 * The reservation is a listener on a companion port, so it holds against other processes, also
 * while the server is down for a restart.
 */
async function reservePort() {
  for (let attempt = 0; attempt < 200; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const claim = await listen(port + CLAIM_OFFSET);
    if (!claim) continue;
    if ((await isFree(port)) && (await isFree(port + CLUSTER_BUS_OFFSET))) {
      return { port, release: () => void claim.close() };
    }
    claim.close();
  }
  throw new Error(`Found no free port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1}.`);
}

module.exports = { HOST, reservePort };
