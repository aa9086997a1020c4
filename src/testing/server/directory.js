// @ts-check
const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { whenThisProcessEnds } = require('./watchdog');

/**
 * Makes a private directory, which goes at `remove()` or when this process does.
 * @param {string} label The start of its name.
 */
function temporaryDirectory(label) {
  const dir = path.resolve(os.tmpdir(), `${label}-${randomBytes(8).toString('hex')}`);
  // A server that is being killed may write one more file, so the watchdog removes twice.
  const cancel = whenThisProcessEnds('rm -rf "$1"; sleep 1; rm -rf "$1"', [dir]);
  try {
    fs.mkdirSync(dir, { mode: 0o700 });
  } catch (error) {
    cancel();
    throw error;
  }
  function remove() {
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    cancel();
  }
  return { dir, remove };
}

module.exports = { temporaryDirectory };
