import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { buildFolder, projectRoot, requireProject } from './project.js';

/** Compiles a project's src/ as the package does. Type checking is skipped to save time. */
export function build(project = projectRoot, outDir = buildFolder) {
  // tsc keeps the output of moved files, and a stale `x.js` would be loaded instead of `x/index.js`.
  rmSync(outDir, { recursive: true, force: true });
  const { status } = spawnSync(
    process.execPath,
    [
      requireProject.resolve('typescript/bin/tsc'),
      ...['--project', project, '--outDir', outDir, '--declaration', 'false', '--noCheck'],
    ],
    { stdio: ['ignore', 2, 2] },
  );
  if (status !== 0) throw new Error('Keywright did not compile.');
}

const git = (...args) => execFileSync('git', args, { cwd: projectRoot, maxBuffer: 2 ** 28 });

/** Builds a git revision, unless it is cached. Returns its short hash and the build's folder. */
export function buildRevision(revision) {
  const commit = String(git('rev-parse', '--short', `${revision}^{commit}`)).trim();
  const checkout = path.join(buildFolder, '..', commit);
  const folder = path.join(checkout, 'dist');
  const doneMarker = path.join(checkout, 'built');
  if (!existsSync(doneMarker)) {
    mkdirSync(checkout, { recursive: true });
    const input = git('archive', commit, 'src', 'tsconfig.json', 'package.json');
    execFileSync('tar', ['-x', '-C', checkout], { input });
    build(checkout, folder);
    writeFileSync(doneMarker, '');
  }
  return { commit, folder };
}
