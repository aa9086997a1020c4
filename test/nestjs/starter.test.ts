// The project in starter/ has the settings and tools that `nest new` gives a CommonJS application.
import fs from 'node:fs';
import path from 'node:path';
import { exec, INSTALL_TIMEOUT_MS, installPacked, locked } from '../support/packed';
import { standaloneUrl } from '../support/servers';
import { sandbox } from '../support/store';

const NEST = ['common', 'core', 'testing'].map((name) => `@nestjs/${name}@11`);
const TOOLS = ['typescript@5', 'ts-jest@29', locked('jest'), locked('@types/jest')];

let project;
const run = (program, args, env?) =>
  exec(project, path.join(project, 'node_modules/.bin', program), args, env);

beforeAll(async () => {
  project = await installPacked({ packages: [...NEST, ...TOOLS, locked('rxjs')] });
  fs.cpSync(path.join(__dirname, 'starter'), project, { recursive: true });
}, INSTALL_TIMEOUT_MS);

test('it builds, and its declarations name only the entry points', async () => {
  await run('tsc', []);
  const declarations = fs
    .readdirSync(path.join(project, 'dist'))
    .filter((file) => file.endsWith('.d.ts'))
    .map((file) => fs.readFileSync(path.join(project, 'dist', file), 'utf8'))
    .join('');
  expect(declarations).toContain('import("keywright").JoinedLock');
  expect(declarations).not.toMatch(/keywright\/dist|elided/);
});

test('its tests pass under ts-jest', async () => {
  const env = { REDIS_URL: standaloneUrl(), PREFIX: (await sandbox()).prefix };
  const report = JSON.parse(await run('jest', ['--json'], env));
  expect(report).toMatchObject({ success: true, numPassedTests: 1 });
});
