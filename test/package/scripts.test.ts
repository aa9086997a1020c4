import { spawnSync } from 'node:child_process';
import { ROOT } from '../support/root';

test('a script whose child fails says so in one line', () => {
  const source = `const { run, script } = require('./scripts/run');
    script(() => run('node', ['-e', 'process.exit(3)']));`;
  expect(
    spawnSync(process.execPath, ['-e', source], { cwd: ROOT, encoding: 'utf8' }),
  ).toMatchObject({
    status: 1,
    stderr: 'node -e process.exit(3) ended with 3.\n',
  });
});
