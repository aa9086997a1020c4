// The package as users get it. It is built from a copy of the checkout, at most once in a run.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from './root';
import { until } from './servers';

/** The time to allow a test or hook that packs or installs. */
export const INSTALL_TIMEOUT_MS = 600_000;

/** A folder outside the checkout that all workers share. It goes when the run ends. */
const scratch = (...parts: string[]) => path.join(process.env.KEYWRIGHT_TEST_SCRATCH!, ...parts);

/** Runs a program to its end and returns what it printed. A failure's message holds its output. */
export function exec(cwd: string, program: string, args: string[], env?: NodeJS.ProcessEnv) {
  return new Promise<string>((resolve, reject) => {
    const options = { cwd, env: { ...process.env, ...env }, timeout: INSTALL_TIMEOUT_MS };
    execFile(program, args, options, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

/** A program of the checkout's own packages, such as tsc. */
export function tool(name: string): string {
  return path.join(ROOT, 'node_modules', '.bin', name);
}

/** The first worker to ask runs `make` in a new folder; all get its result. */
async function oncePerRun(name: string, make: (dir: string) => Promise<string>): Promise<string> {
  const outcomeFile = scratch(`${name}.json`);
  if (fs.mkdirSync(scratch(name), { recursive: true })) {
    const outcome = await make(scratch(name)).then(
      (value) => ({ value }),
      (error) => ({ error: error.message }),
    );
    fs.writeFileSync(`${outcomeFile}.part`, JSON.stringify(outcome));
    fs.renameSync(`${outcomeFile}.part`, outcomeFile);
  }
  await until(`the ${name} is made`, () => fs.existsSync(outcomeFile), INSTALL_TIMEOUT_MS);
  const { value, error } = JSON.parse(fs.readFileSync(outcomeFile, 'utf8'));
  if (error) throw new Error(error);
  return value;
}

function copyCheckout(dir: string) {
  const filter = (file: string) =>
    !/(^|\/)(node_modules|dist|\.cache|\.git)$/.test(path.relative(ROOT, file));
  fs.cpSync(ROOT, dir, { recursive: true, filter });
}

/** The path of the file that `npm pack` makes. */
export function packedTarball(): Promise<string> {
  return oncePerRun('tarball', async (dir) => {
    copyCheckout(dir);
    fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(dir, 'node_modules'));
    await exec(dir, 'npm', ['pack']);
    return path.join(
      dir,
      fs.readdirSync(dir).find((name) => name.endsWith('.tgz'))!,
    );
  });
}

/** The URL of a local git repository that holds the checkout's files as they are now. */
export function gitUrl(): Promise<string> {
  return oncePerRun('repository', async (dir) => {
    copyCheckout(dir);
    const env = { GIT_CONFIG_GLOBAL: '/dev/null' };
    const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
    await exec(dir, 'git', ['init'], env);
    await exec(dir, 'git', ['add', '.'], env);
    await exec(dir, 'git', [...author, 'commit', '--quiet', '--message', 'Snapshot'], env);
    return `git+${pathToFileURL(dir)}`;
  });
}

/** `name@version`, at the version that this run's tests use. */
export function locked(name: string): string {
  const folder = name === 'ioredis' && process.env.KEYWRIGHT_IOREDIS === '5' ? 'ioredis5' : name;
  const manifest = fs.readFileSync(path.join(ROOT, 'node_modules', folder, 'package.json'), 'utf8');
  return `${name}@${JSON.parse(manifest).version}`;
}

/**
 * Makes a project outside the checkout and returns its folder. It has Keywright (from the tarball
 * unless `from` is given), this run's ioredis, Node's types and `packages`, such as
 * `[locked('rxjs'), '@nestjs/core@11']`.
 */
export async function installPacked({
  from,
  packages = [],
}: { from?: string; packages?: string[] } = {}): Promise<string> {
  const dir = fs.mkdtempSync(scratch('project-'));
  fs.writeFileSync(path.join(dir, 'package.json'), '{ "private": true }\n');
  const wanted = [
    from ?? (await packedTarball()),
    locked('ioredis'),
    locked('@types/node'),
    ...packages,
  ];
  await exec(dir, 'npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...wanted]);
  return dir;
}
