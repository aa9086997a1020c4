const net = require('node:net');
const tls = require('node:tls');

function encode(command) {
  const parts = command.map((part) => `$${Buffer.byteLength(String(part))}\r\n${part}\r\n`);
  return `*${parts.length}\r\n${parts.join('')}`;
}

/**
 * Sends one command on a connection of its own. Setting servers up needs no more than this, and
 * it lets them start before any package is installed.
 */
async function call({ host, port, password, ca }, command) {
  const socket = ca ? tls.connect({ host, port, ca }) : net.connect({ host, port });
  socket.setTimeout(30_000, () => socket.destroy(new Error(`${command[0]} got no reply.`)));
  const commands = password ? [['AUTH', password], command] : [command];
  socket.write(commands.map(encode).join(''));

  let text = '';
  for await (const chunk of socket.setEncoding('latin1')) {
    text += chunk;
    const reply = password ? text.replace(/^\+OK\r\n/, '') : text;
    const [, type, head, rest] = /^(.)(.*?)\r\n(.*)$/s.exec(reply) ?? [];
    if (type === undefined) continue;
    if (type === '+' || type === ':') return head;
    if (type !== '$') {
      throw new Error(
        `${command[0]} on port ${port}: ${type === '-' ? head : 'unsupported reply'}`,
      );
    }
    if (head === '-1') return null;
    if (rest.length >= Number(head)) return Buffer.from(rest.slice(0, head), 'latin1').toString();
  }
  throw new Error(`${command[0]} on port ${port}: the connection closed.`);
}

module.exports = { call };
