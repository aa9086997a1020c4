import { once } from 'node:events';
import net from 'node:net';
import { HOST } from './server.js';

/** Relays to a local port, holding each piece of a request on a timer. Replies pass at once. */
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
