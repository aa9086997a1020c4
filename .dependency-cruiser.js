/** The layers of src, from the bottom up. Each imports only those before it, types included. */
const LAYERS = [
  'common',
  'redis',
  'schema',
  'engine',
  'indexes',
  'records',
  'query',
  'structures',
  'orm',
  'tools',
];

const FRONT_ENDS = ['nestjs', 'cli', 'testing'];

const inLayers = (layers) => `^src/(${layers.join('|')})/`;

/** @type {import('dependency-cruiser').IConfiguration} */
module.exports = {
  forbidden: [
    ...LAYERS.map((layer, height) => ({
      name: `${layer}-imports-only-layers-below`,
      severity: 'error',
      from: { path: inLayers([layer]) },
      to: { path: '^src/', pathNot: inLayers(LAYERS.slice(0, height + 1)) },
    })),
    {
      name: 'front-ends-are-not-imported',
      severity: 'error',
      from: { path: '^src/([^/]+)' },
      to: { path: inLayers(FRONT_ENDS), pathNot: '^src/$1/' },
    },
    {
      name: 'every-folder-is-a-layer',
      severity: 'error',
      from: {},
      to: { path: '^src/[^/]+/', pathNot: inLayers([...LAYERS, ...FRONT_ENDS]) },
    },
    {
      name: 'only-the-adapter-imports-ioredis',
      severity: 'error',
      from: { pathNot: '^src/redis/' },
      to: { path: 'node_modules/ioredis/' },
    },
    {
      name: 'no-cycles-at-run-time',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsConfig: { fileName: 'tsconfig.json' },
    tsPreCompilationDeps: true,
  },
};
