import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { transformSync } from '@swc/core';
import { ROOT } from '../support/root';

let folder: string;

/** Compiles the package once for a test file, into a folder that also serves for its files. */
beforeAll(() => {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'keywright-cli-'));
  for (const name of ['node_modules', 'package.json']) {
    fs.symlinkSync(path.join(ROOT, name), path.join(folder, name));
  }
  for (const file of fs.readdirSync(path.join(ROOT, 'src'), { recursive: true }) as string[]) {
    if (!file.endsWith('.ts') || file.startsWith('nestjs')) continue;
    const { code } = transformSync(fs.readFileSync(path.join(ROOT, 'src', file), 'utf8'), {
      swcrc: false,
      jsc: { target: 'es2022', parser: { syntax: 'typescript' } },
      module: { type: 'commonjs', ignoreDynamic: true },
    });
    const target = path.join(folder, 'dist', file.replace(/ts$/, 'js'));
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, code);
  }
});

afterAll(() => fs.rmSync(folder, { recursive: true }));

/** A path in the folder in which the command runs. */
export const scratch = (...names) => path.join(folder, ...names);

export function start(args, env = {}) {
  return spawn(process.execPath, [scratch('dist/cli/main.js'), ...args], {
    cwd: folder,
    env: { ...process.env, REDIS_URL: undefined, KEYWRIGHT_PREFIX: undefined, ...env },
  });
}

export async function keywright(args, { env = {}, input = '' } = {}) {
  const child = start(args, env);
  const printed = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (printed.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (printed.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const [code] = await once(child, 'close');
  const values = () =>
    printed.stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { code, ...printed, values };
}
