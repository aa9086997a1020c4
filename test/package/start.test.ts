import { exec } from '../support/packed';
import { ROOT } from '../support/root';
import { startRedis } from '../support/servers';
import { expectShopOutput } from './shop-output';

const start = (env?) => exec(ROOT, 'npm', ['start', '--silent'], env);

test('npm start runs the example on a server of its own', async () => {
  expectShopOutput(await start());
});

test('on REDIS_URL it leaves the database as it found it', async () => {
  const server = await startRedis();
  await server.call('SET', 'shop:{user}:id:9', 'not ours');
  expectShopOutput(await start({ REDIS_URL: server.url }));
  expect(await server.call('INFO', 'commandstats')).toContain('cmdstat_exec');
  expect(await server.call('DBSIZE')).toBe('1');
  expect(await server.call('GET', 'shop:{user}:id:9')).toBe('not ours');

  await server.kill();
  await expect(start({ REDIS_URL: server.url })).rejects.toThrow('ConnectionError');
  await server.stop();
});
