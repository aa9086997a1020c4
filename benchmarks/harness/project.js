import { createRequire } from 'node:module';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));

/**
 * Where the benchmark builds the package. It lies outside benchmarks/, so that the build loads
 * the project's ioredis and not one that another mapper depends on.
 */
export const buildFolder = path.join(projectRoot, '.cache', 'benchmarks', 'dist');

/** Loads one of the project's own dependencies, such as ioredis or NestJS. */
export const requireProject = createRequire(path.join(projectRoot, 'package.json'));

/** Loads an entry point of the built package: `requireBuilt('index')` is `keywright`. */
export const requireBuilt = (entry, folder = buildFolder) =>
  requireProject(path.join(folder, entry));
