import fs from 'node:fs';
import path from 'node:path';
import { exec, INSTALL_TIMEOUT_MS, installPacked, packedTarball, tool } from '../support/packed';
import { ROOT } from '../support/root';
import { startRedis, until } from '../support/servers';
import { buildConsumer, consumers } from './builds';
import { expectShopOutput } from './shop-output';

let project, server;

beforeAll(async () => {
  project = await installPacked();
}, INSTALL_TIMEOUT_MS);
beforeEach(async () => {
  server = await startRedis();
});
afterEach(() => server?.stop());

test('publint has nothing to say', async () => {
  expect(
    await exec(project, tool('publint'), ['run', await packedTarball(), '--strict']),
  ).toContain('All good');
});

test('the types resolve in every module mode', async () => {
  expect(await exec(project, tool('attw'), [await packedTarball()])).toContain('No problems found');
});

test('the package holds only what users need, and brings no NestJS along', () => {
  const files = fs.readdirSync(path.join(project, 'node_modules/keywright'));
  expect(files.sort()).toEqual(['LICENSE', 'README.md', 'dist', 'package.json', 'proto']);
  expect(fs.existsSync(path.join(project, 'node_modules/@nestjs'))).toBe(false);
});

test('the command runs', async () => {
  expect(await exec(project, 'node_modules/.bin/keywright', ['--help'])).toContain(
    'Usage: keywright',
  );
});

test('import and require share one registry', async () => {
  fs.copyFileSync(
    path.join(__dirname, 'consumer/one-registry.mjs'),
    path.join(project, 'both.mjs'),
  );
  const output = await exec(project, process.execPath, ['both.mjs'], { REDIS_URL: server.url });
  expect(JSON.parse(output)).toEqual({ note: { id: 'a', text: 'shared' }, differing: [] });
});

test('keywright/testing loads both ways, and cleans up after a killed process', async () => {
  fs.copyFileSync(path.join(__dirname, 'consumer/test-store.mjs'), path.join(project, 'test.mjs'));
  await expect(
    exec(project, process.execPath, ['test.mjs'], { REDIS_URL: server.url }),
  ).rejects.toThrow('[1,1]');
  await until('the keys are gone', async () => (await server.call('DBSIZE')) === '0');
});

test("the README's example runs with the README's settings", async () => {
  const readme = fs.readFileSync(path.join(ROOT, 'README.md'), 'utf8');
  const dir = fs.mkdtempSync(path.join(project, 'readme-'));
  fs.writeFileSync(path.join(dir, 'package.json'), '{ "type": "module" }');
  fs.writeFileSync(path.join(dir, 'main.ts'), /```ts\n(.*?)```/s.exec(readme)![1]);
  await exec(dir, tool('tsc'), /^npx tsc (--init .*)$/m.exec(readme)![1].split(' '));
  await exec(dir, tool('tsc'), []);
  const output = await exec(dir, process.execPath, ['main.js'], { REDIS_URL: server.url });
  expect(output).toContain("User { id: 9, email: 'lisi@163.com', country: 'CN', score: 10 }");
});

const ITEM = {
  id: 'a:1',
  code: 'X',
  size: 'S',
  serial: '4611686018427387904n',
  made: '1970-01-01T00:00:00.000Z',
  parts: [{ label: 'lid', count: 1 }],
  version: 2,
  selected: false,
  ownClasses: true,
};

test.each(Object.entries(consumers))('a consumer built by %s', async (_name, consumer) => {
  const run = await buildConsumer(project, consumer);
  expectShopOutput(await run('main', server.url));

  const { loaded, refusal, keys } = JSON.parse(await run('round-trip', server.url));
  expect(loaded).toEqual([
    { ...ITEM, sharp: true },
    { ...ITEM, weight: null },
  ]);
  expect(refusal).toBe('ValidationError');
  expect(keys.filter((key) => !key.includes(':idx:'))).toEqual([
    'app:{tool}:code:X',
    'app:{tool}:id:a%3A1',
    'app:{toy}:code:X',
    'app:{toy}:id:a%3A1',
  ]);
  // An index's pages have random names.
  const indexes = keys.filter((key) => /:idx:[^:]+$/.test(key));
  const names = ['code', 'id', 'size'];
  expect(indexes).toEqual(
    ['tool', 'toy'].flatMap((tag) => names.map((name) => `app:{${tag}}:idx:${name}`)),
  );
});
