import { once } from 'node:events';
import net from 'node:net';
import { HOST } from './server.js';

/** A TCP proxy to a local port that delays requests by `milliseconds`. Replies are not delayed. */
export async function startDelayProxy(port, milliseconds) {
  const listener = net.createServer({ noDelay: true }, (client) => {
    const server = net.connect({ host: HOST, port, noDelay: true });
    client.on('data', (bytes) => setTimeout(() => server.write(bytes), milliseconds));
    server.pipe(client);
    const close = () => [client, server].forEach((socket) => socket.destroy());
    for (const socket of [client, server]) socket.on('error', close).on('close', close);
  });
  await once(listener.listen(0, HOST), 'listening');
  return { port: listener.address().port, stop: () => void listener.close() };
}
