// Compiles src into dist, and copies the files that the code reads at run time.
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, run, script } = require('./run');

const dist = path.join(ROOT, 'dist');

script(() => {
  fs.rmSync(dist, { recursive: true, force: true });
  run(process.execPath, [require.resolve('typescript/bin/tsc')]);
  fs.cpSync(path.join(ROOT, 'src'), dist, {
    recursive: true,
    filter: (file) => !file.endsWith('.ts'),
  });
});
