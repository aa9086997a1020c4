const js = require('@eslint/js');
const { defineConfig, globalIgnores } = require('eslint/config');
const globals = require('globals');
const tseslint = require('typescript-eslint');

module.exports = defineConfig(
  globalIgnores(['**/dist/', '.cache/', 'coverage/']),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.js'], ignores: ['benchmarks/**'], languageOptions: { sourceType: 'commonjs' } },
  { files: ['**/*.{ts,mts,cts}'], extends: [tseslint.configs.recommended] },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { project: './tsconfig.json', tsconfigRootDir: __dirname } },
  },
  {
    // An application's tests may fake these; src/common/timers.ts has the real ones.
    files: ['src/**/*.ts'],
    ignores: ['src/common/timers.ts'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...['setTimeout', 'setInterval', 'setImmediate', 'clearTimeout', 'clearInterval'],
        ...['queueMicrotask', 'performance'],
      ],
      'no-restricted-imports': ['error', 'node:timers', 'node:timers/promises'],
      'no-restricted-properties': ['error', { object: 'process', property: 'nextTick' }],
    },
  },
  {
    // Tests pass wrong values on purpose.
    files: ['test/**/*.ts'],
    rules: { '@typescript-eslint/no-explicit-any': 'off' },
  },
);
