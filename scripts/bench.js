// Builds the package, then runs benchmarks/ with its own packages. Arguments go on to it.
const path = require('node:path');
const { installDependencies } = require('./install-dependencies');
const { ROOT, run } = require('./run');

const cwd = path.join(ROOT, 'benchmarks');
installDependencies();
run('npm', ['run', '--silent', 'build']);
installDependencies(cwd);
run('npm', ['run', '--silent', 'bench', '--', ...process.argv.slice(2)], { cwd });
