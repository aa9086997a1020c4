// @ts-check
const { spawn } = require('node:child_process');

/**
 * Runs a shell command when this process ends, however it ends: the shell waits on a pipe that
 * the system then closes. Returns a function that calls it off.
 * @param {string} script
 * @param {string[]} args The script's `$1`, `$2` and so on.
 * @param {NodeJS.ProcessEnv} [env] More variables. Unlike arguments, other users cannot see them.
 * @returns {() => void}
 */
function whenThisProcessEnds(script, args, env) {
  const shell = spawn('/bin/sh', ['-c', `read line || { ${script}; }`, 'sh', ...args], {
    // A signal to this process's group must not reach the shell.
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, ...env },
  });
  shell.unref();
  /** @type {import('node:net').Socket} */ (shell.stdin).unref();
  return () => void shell.kill('SIGKILL');
}

module.exports = { whenThisProcessEnds };
