// Installs a folder's locked packages if any is missing or at another version.
const fs = require('node:fs');
const path = require('node:path');
const { ROOT, run, script } = require('./run');

function readJson(...parts) {
  const file = path.join(...parts);
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')) : undefined;
}

function installDependencies(dir = ROOT) {
  const { packages } = readJson(dir, 'package-lock.json');
  const complete = Object.entries(packages)
    .filter(([folder, entry]) => folder.startsWith('node_modules/') && !entry.optional)
    .every(([folder, { version, link }]) => {
      const installed = readJson(dir, folder, 'package.json');
      return installed && (link || installed.version === version);
    });
  if (complete) return;

  // Both follow the lock file; `ci` would first remove what is already there.
  const command = fs.existsSync(path.join(dir, 'node_modules')) ? ['install', '--no-save'] : ['ci'];
  run('npm', [...command, '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: dir,
  });
}

if (require.main === module) script(installDependencies);

module.exports = { installDependencies };
