import { readFileSync } from 'node:fs';
import os from 'node:os';
import { requireProject } from './project.js';
import { withServer } from './server.js';

const PEERS = ['nohm', 'redisk', 'ts-redis-orm', 'redis-om'];

function installedVersion(name) {
  const file = new URL(`../node_modules/${name}/package.json`, import.meta.url);
  return JSON.parse(readFileSync(file, 'utf8')).version;
}

/** The hardware and the versions that figures were measured with. */
export async function describeMachine() {
  const gibibytes = Math.round(os.totalmem() / 2 ** 30);
  const cores = `${os.availableParallelism()} cores of ${os.cpus()[0].model.trim()}`;
  return {
    hardware: `${cores}, ${gibibytes} GiB, ${os.type()} ${os.arch()}`,
    versions: {
      Keywright: requireProject('./package.json').version,
      Redis: await withServer({}, (server) => server.version()),
      Node: process.versions.node,
      ioredis: requireProject('ioredis/package.json').version,
      ...Object.fromEntries(PEERS.map((name) => [name, installedVersion(name)])),
    },
  };
}
