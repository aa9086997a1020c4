// @ts-check
const fs = require('node:fs');
const path = require('node:path');

/** @param {string} file */
function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/**
 * The full path of a program given by name or by path, or undefined.
 * @param {string} name
 */
function onPath(name) {
  const directories = name.includes(path.sep)
    ? ['.']
    : (process.env.PATH ?? '').split(path.delimiter);
  return directories.map((directory) => path.resolve(directory, name)).find(isProgram);
}

module.exports = { onPath };
