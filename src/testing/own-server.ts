import { randomBytes } from 'node:crypto';
import { ConnectionError } from '../common/errors';
import { sleep } from '../common/timers';
import { onPath } from './server/on-path';
import { startServerProcess } from './server/server';

const OR_URL = "pass the URL of a running server, as in createTestStore({ redis: 'redis://…' })";

function findServer(): string {
  if (process.platform === 'win32') {
    throw new ConnectionError(
      `createTestStore cannot start Redis on Windows; install redis-server in WSL and run the tests there, or ${OR_URL}.`,
    );
  }
  const chosen = process.env.KEYWRIGHT_REDIS_SERVER;
  const program = chosen ? onPath(chosen) : (onPath('redis-server') ?? onPath('valkey-server'));
  if (program) return program;
  throw new ConnectionError(
    chosen
      ? 'KEYWRIGHT_REDIS_SERVER names no program; set it to the path of a redis-server, or unset it.'
      : `createTestStore found no redis-server on PATH. Install one with \`apt install redis-server\`, \`brew install redis\` or \`conda install -c conda-forge redis-server\`, or ${OR_URL}.`,
  );
}

/** Starts a server for one store. It saves nothing, and its password keeps other users out. */
export async function startOwnServer() {
  const program = findServer();
  const password = randomBytes(16).toString('hex');
  const configure = ({ port }: { port: number }) => [
    `port ${port}`,
    `requirepass ${password}`,
    'save ""',
  ];
  try {
    const { host, port, stop } = await startServerProcess({ program, sleep }, { configure });
    return { redis: `redis://:${password}@${host}:${port}`, release: stop };
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new ConnectionError(`createTestStore could not start a server. ${reason}`, { cause });
  }
}
