import { once } from 'node:events';
import net from 'node:net';
import { startProxy } from '../proxy';
import { connect, standaloneUrl, uniquePrefix, until } from '../servers';

const direct = connect('standalone');
let proxy, key, socket, received;

const encode = (...words) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;
const sendTransaction = () => socket.write(encode('MULTI') + encode('INCR', key) + encode('EXEC'));
const WHOLE_REPLY = '+OK\r\n+QUEUED\r\n*1\r\n:1\r\n';

beforeEach(async () => {
  proxy = await startProxy(standaloneUrl());
  key = uniquePrefix();
  received = '';
  socket = net.connect(proxy.port, proxy.host).on('data', (data) => (received += data));
  await once(socket, 'connect');
});
afterEach(async () => {
  socket.destroy();
  await proxy.stop();
});
afterAll(() => direct.disconnect());

test.each([
  ['before-request', null, ''],
  ['before-reply', '1', ''],
  ['mid-reply', '1', WHOLE_REPLY.slice(0, -3)],
])('cuts %s', async (point, stored, reply) => {
  const cut = proxy.cut(point, key);
  sendTransaction();
  await Promise.all([cut, once(socket, 'close')]);
  expect(received).toBe(reply);
  expect(await direct.get(key)).toBe(stored);
});

test('a held request reaches Redis after its client has left', async () => {
  const { held, release } = proxy.hold('request', key);
  sendTransaction();
  await held;
  await once(socket.end(), 'close');
  expect(await direct.get(key)).toBeNull();
  release();
  expect(await until('the write lands', () => direct.get(key))).toBe('1');
});

test('a held reply arrives when released', async () => {
  const { held, release } = proxy.hold('reply', key);
  sendTransaction();
  await held;
  expect([await direct.get(key), received]).toEqual(['1', '']);
  release();
  expect(await until('the reply arrives', () => received)).toBe(WHOLE_REPLY);
});

test('pauses and delays traffic', async () => {
  proxy.pause();
  proxy.delay(5);
  sendTransaction();
  expect(await direct.blpop(`${key}:none`, 0.05)).toBeNull();
  expect(await direct.get(key)).toBeNull();
  proxy.resume();
  expect(await until('the reply arrives', () => received)).toBe(WHOLE_REPLY);
});

test('refuses connections, then accepts them again', async () => {
  const open = () => once(net.connect(proxy.port, proxy.host).end(), 'connect');
  proxy.refuse();
  await expect(open()).rejects.toThrow('ECONNREFUSED');
  await proxy.accept();
  await expect(open()).resolves.toEqual([]);
});
