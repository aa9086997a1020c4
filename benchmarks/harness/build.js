import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import path from 'node:path';
import { buildFolder, projectRoot, requireProject } from './project.js';

/** Compiles a project's src/ as the package does. Types are not checked, which changes no output. */
export function build(project = projectRoot, outDir = buildFolder) {
  const { status } = spawnSync(
    process.execPath,
    [
      requireProject.resolve('typescript/bin/tsc'),
      ...['--project', project, '--outDir', outDir, '--declaration', 'false', '--noCheck'],
      ...['--incremental', '--tsBuildInfoFile', path.join(outDir, 'build.tsbuildinfo')],
    ],
    { stdio: ['ignore', 2, 2] },
  );
  if (status !== 0) throw new Error('Keywright did not compile.');
}

const git = (...args) => execFileSync('git', args, { cwd: projectRoot, maxBuffer: 2 ** 28 });

/** Builds the source of a git revision, once. Gives its short hash and the build's folder. */
export function buildRevision(revision) {
  const commit = String(git('rev-parse', '--short', `${revision}^{commit}`)).trim();
  const checkout = path.join(buildFolder, '..', commit);
  const folder = path.join(checkout, 'dist');
  if (!existsSync(path.join(folder, 'build.tsbuildinfo'))) {
    mkdirSync(checkout, { recursive: true });
    const input = git('archive', commit, 'src', 'tsconfig.json', 'package.json');
    execFileSync('tar', ['-x', '-C', checkout], { input });
    build(checkout, folder);
  }
  return { commit, folder };
}
