// Runs benchmarks/, which has packages of its own. Arguments go on to it.
const path = require('node:path');
const { installDependencies } = require('./install-dependencies');
const { ROOT, run, script } = require('./run');

const cwd = path.join(ROOT, 'benchmarks');

script(() => {
  installDependencies();
  installDependencies(cwd);
  run('npm', ['run', '--silent', 'bench', '--', ...process.argv.slice(2)], { cwd });
});
