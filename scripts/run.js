const { spawnSync } = require('node:child_process');
const path = require('node:path');

const ROOT = path.resolve(__dirname, '..');

/** Runs a program to its end, in the project's root unless told otherwise. Throws if it fails. */
function run(program, args, options = {}) {
  const result = spawnSync(program, args, {
    cwd: ROOT,
    stdio: 'inherit',
    encoding: 'utf8',
    ...options,
  });
  if (result.error) throw result.error;
  if (result.status !== 0) {
    throw new Error(
      `${[program, ...args].join(' ')} ended with ${result.status ?? result.signal}.`,
    );
  }
  return result.stdout;
}

/** Runs a script's work. A failure is one line and an exit code: the child has said the rest. */
async function script(work) {
  try {
    await work();
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  }
}

module.exports = { ROOT, run, script };
