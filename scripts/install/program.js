const fs = require('node:fs');
const path = require('node:path');
const { ROOT, run } = require('../run');
const { onPath } = require('../../src/testing/server/on-path');
const sources = require('./sources');

const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function checkVersion(program, version) {
  const banner = run(program, ['--version'], { stdio: ['ignore', 'pipe', 2] }).trim();
  if (!version.test(banner)) throw new Error(`"${banner}" is not the version needed.`);
}

/** The launcher appears last and in one step, so a broken or parallel install is never used. */
function writeLauncher(launcher, dir, version, { file, libraries }) {
  const lines = ['#!/bin/sh', `exec ${quote(file)} "$@"`, ''];
  if (libraries.length > 0)
    lines.splice(1, 0, `export LD_LIBRARY_PATH=${quote(libraries.join(':'))}`);
  const draft = path.join(dir, 'launcher');
  fs.writeFileSync(draft, lines.join('\n'), { mode: 0o755 });
  checkVersion(draft, version);
  fs.mkdirSync(path.dirname(launcher), { recursive: true });
  fs.renameSync(draft, launcher);
}

function works(launcher, version) {
  try {
    checkVersion(launcher, version);
    return true;
  } catch {
    return false;
  }
}

/**
 * Returns .cache/bin/<name>, a launcher for `program`, after installing it if need be.
 * `packages` maps each source to try, in order, to the package's name there.
 */
function installProgram({ name, program = name, version = /./, packages }) {
  const cache = path.join(ROOT, '.cache');
  const launcher = path.join(cache, 'bin', name);
  if (works(launcher, version)) return launcher;

  const failures = [];
  for (const [source, spec] of Object.entries(packages)) {
    if (!sources[source].isAvailable()) {
      failures.push(`${source}: its package manager is not on PATH`);
      continue;
    }
    console.error(`Installing ${spec} (${source})`);
    fs.mkdirSync(cache, { recursive: true });
    const dir = fs.mkdtempSync(path.join(cache, `${name}-`));
    try {
      writeLauncher(launcher, dir, version, sources[source].install(spec, program, dir));
      return launcher;
    } catch (error) {
      fs.rmSync(dir, { recursive: true, force: true });
      failures.push(`${source}: ${error.message}`);
    }
  }
  throw new Error([`Could not install ${name}.`, ...failures].join('\n  '));
}

/** The program on PATH, or else a project-local install of it. */
function findProgram(name, packages) {
  try {
    return onPath(name) ?? installProgram({ name, packages });
  } catch (error) {
    error.message += `\nInstall ${name} yourself and put it on PATH.`;
    throw error;
  }
}

module.exports = { findProgram, installProgram };
