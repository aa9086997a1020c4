import fs from 'node:fs';
import path from 'node:path';
import { transformSync } from '@swc/core';
import { exec, tool } from '../support/packed';
import { ROOT } from '../support/root';

/** Builds the sources in `dir`, and returns the arguments with which Node runs one of them. */
type Build = (dir: string) => Promise<(name: string) => string[]>;

const SOURCES = [
  'examples/shop/entities.ts',
  'examples/shop/main.ts',
  'test/package/consumer/round-trip.ts',
];
const LEGACY = { experimentalDecorators: true };
const built = (name: string) => [`out/${name}.js`];

const tsc: Build = async (dir) => {
  await exec(dir, tool('tsc'), []);
  return built;
};

const swc: Build = async (dir) => {
  fs.mkdirSync(path.join(dir, 'out'));
  for (const source of SOURCES) {
    const { code } = transformSync(fs.readFileSync(path.join(ROOT, source), 'utf8'), {
      swcrc: false,
      module: { type: 'commonjs' },
      jsc: {
        target: 'es2022',
        parser: { syntax: 'typescript', decorators: true },
        transform: { legacyDecorator: true, decoratorMetadata: true },
      },
    });
    fs.writeFileSync(path.join(dir, 'out', `${path.basename(source, '.ts')}.js`), code);
  }
  return built;
};

const tsx: Build = async () => (name) => [tool('tsx'), `${name}.ts`];

/** Bundles Keywright too, so that its own class names are minified as well. */
const esbuild: Build = async (dir) => {
  const flags = ['--bundle', '--minify', '--platform=node', '--target=node20', '--outdir=out'];
  await exec(dir, tool('esbuild'), ['main.ts', 'round-trip.ts', ...flags]);
  return built;
};

/** Takes the ES builds of dependencies, as webpack does. Bundled CommonJS needs a `require`. */
const esbuildModule: Build = async (dir) => {
  const banner = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`;
  const flags = ['--bundle', '--format=esm', '--platform=node', '--main-fields=module,main'];
  await exec(dir, tool('esbuild'), [
    'main.ts',
    'round-trip.ts',
    ...flags,
    `--banner:js=${banner}`,
    '--outdir=out',
  ]);
  return built;
};

interface Consumer {
  build: Build;
  type: 'commonjs' | 'module';
  options: object;
}

// Each kind of decorator is type-checked once, and the package's declarations once.
export const consumers = {
  'tsc, legacy decorators, assigned fields, require': {
    build: tsc,
    type: 'commonjs',
    options: {
      ...LEGACY,
      emitDecoratorMetadata: true,
      useDefineForClassFields: false,
      skipLibCheck: false,
    },
  },
  'tsc, legacy decorators, defined fields, import': {
    build: tsc,
    type: 'module',
    options: {
      ...LEGACY,
      emitDecoratorMetadata: true,
      useDefineForClassFields: true,
      noCheck: true,
    },
  },
  'tsc, standard decorators, assigned fields, require': {
    build: tsc,
    type: 'commonjs',
    options: { useDefineForClassFields: false, noCheck: true },
  },
  'tsc, standard decorators, defined fields, import': {
    build: tsc,
    type: 'module',
    options: { useDefineForClassFields: true },
  },
  swc: { build: swc, type: 'commonjs', options: {} },
  tsx: { build: tsx, type: 'module', options: LEGACY },
  'minified esbuild, legacy decorators': { build: esbuild, type: 'commonjs', options: LEGACY },
  'minified esbuild, standard decorators': { build: esbuild, type: 'commonjs', options: {} },
  'esbuild, into an ES module': { build: esbuildModule, type: 'module', options: LEGACY },
} satisfies Record<string, Consumer>;

/** Copies the example and the round trip into a new folder of `project`, and builds them. */
export async function buildConsumer(project: string, { build, type, options }: Consumer) {
  const dir = fs.mkdtempSync(path.join(project, 'consumer-'));
  for (const source of SOURCES)
    fs.copyFileSync(path.join(ROOT, source), path.join(dir, path.basename(source)));
  fs.cpSync(path.join(ROOT, 'proto/shop.proto'), path.join(dir, 'proto/shop.proto'));

  const base = {
    strict: true,
    target: 'es2022',
    lib: ['es2023'],
    module: 'node20',
    types: ['node'],
    outDir: 'out',
    skipLibCheck: true,
  };
  fs.writeFileSync(
    path.join(dir, 'tsconfig.json'),
    JSON.stringify({ compilerOptions: { ...base, ...options } }),
  );
  fs.writeFileSync(path.join(dir, 'package.json'), JSON.stringify({ type }));

  const argumentsFor = await build(dir);
  return (name: 'main' | 'round-trip', url: string) =>
    exec(dir, process.execPath, argumentsFor(name), { REDIS_URL: url });
}
