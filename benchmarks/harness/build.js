import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import path from 'node:path';
import { buildFolder, projectRoot, requireProject } from './project.js';

/** Compiles src/ as the package does. Types are not checked, which changes no output. */
export function build() {
  const { status } = spawnSync(
    process.execPath,
    [
      requireProject.resolve('typescript/bin/tsc'),
      ...['--project', projectRoot, '--outDir', buildFolder, '--declaration', 'false', '--noCheck'],
      ...['--incremental', '--tsBuildInfoFile', path.join(buildFolder, 'build.tsbuildinfo')],
    ],
    { stdio: ['ignore', 2, 2] },
  );
  if (status !== 0) throw new Error('Keywright did not compile.');
  const filter = (file) => !file.endsWith('.ts');
  cpSync(path.join(projectRoot, 'src'), buildFolder, { recursive: true, filter });
}
