// Each source installs a package without root, keeps its files in `dir`, and says where the
// program is and which libraries it needs.
const fs = require('node:fs');
const path = require('node:path');
const { run } = require('../run');
const { onPath } = require('../../src/testing/server/on-path');

const SHOW_ON_STDERR = ['ignore', 2, 2];
const CAPTURE = ['ignore', 'pipe', 2];

const findConda = () => ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);

const conda = {
  isAvailable: () => Boolean(findConda()),
  install(spec, program, dir) {
    const prefix = path.join(dir, 'env');
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    run(findConda(), ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec], {
      stdio: SHOW_ON_STDERR,
    });
    return { file: path.join(prefix, 'bin', program), libraries: [] };
  },
};

const debian = {
  isAvailable: () => Boolean(onPath('apt-get') && onPath('dpkg-deb')),
  install(name, program, dir) {
    // Package lists of our own: the system's may be absent or stale, and only root can update them.
    const work = path.join(dir, 'apt');
    fs.mkdirSync(path.join(work, 'lists', 'partial'), { recursive: true });
    const settings = [
      `Dir::State::Lists=${work}/lists`,
      `Dir::Cache=${work}`,
      'APT::Sandbox::User=root',
    ];
    const apt = (args, stdio) =>
      run('apt-get', ['-qq', ...settings.flatMap((setting) => ['-o', setting]), ...args], {
        cwd: work,
        stdio,
      });

    apt(['update'], SHOW_ON_STDERR);
    const plan = apt(
      ['install', '--simulate', '--reinstall', '--no-install-recommends', ...name.split(' ')],
      CAPTURE,
    );
    apt(
      ['download', ...[...plan.matchAll(/^Inst (\S+)/gm)].map((match) => match[1])],
      SHOW_ON_STDERR,
    );

    const root = path.join(dir, 'root');
    for (const file of fs.readdirSync(work).filter((entry) => entry.endsWith('.deb'))) {
      run('dpkg-deb', ['--extract', path.join(work, file), root]);
    }
    fs.rmSync(work, { recursive: true });

    const libraries = fs
      .readdirSync(root, { recursive: true })
      .filter((entry) => /^(usr\/)?lib\/[^/]*linux[^/]*$/.test(entry))
      .map((entry) => path.join(root, entry));
    return { file: path.join(root, 'usr', 'bin', program), libraries };
  },
};

const brew = {
  isAvailable: () => Boolean(onPath('brew')),
  install(formula, program) {
    run('brew', ['install', formula], { stdio: SHOW_ON_STDERR });
    const prefix = run('brew', ['--prefix', formula], { stdio: CAPTURE }).trim();
    return { file: path.join(prefix, 'bin', program), libraries: [] };
  },
};

module.exports = { conda, debian, brew };
