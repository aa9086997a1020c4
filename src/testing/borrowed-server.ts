import path from 'node:path';
import type { Policy } from '../common/policy';
import { connect, type RedisTarget } from '../redis/connect';
import { Connection } from '../redis/connection';
import { encodeJob, JOB_VARIABLE } from './clean-up-job';
import { removeKeys } from './remove-keys';
import { whenThisProcessEnds } from './server/watchdog';

/** Has another process remove the keys if this one ends first. Returns a function that calls it off. */
function cleanUpAtExit(job: string): () => void {
  // The watchdog is a shell, which Windows lacks.
  if (process.platform === 'win32') return () => undefined;
  const command = [process.execPath, path.join(__dirname, 'clean-up')];
  return whenThisProcessEnds('exec "$@"', command, { [JOB_VARIABLE]: job });
}

/** Uses a prefix on the caller's server. Its keys go at `release()`, or when this process ends. */
export async function borrowServer(redis: RedisTarget, prefix: string, policy: Policy) {
  const connection = new Connection(await connect(redis, policy.connectTimeout), policy.timeout);
  const cancel = cleanUpAtExit(encodeJob(redis, connection.driver.keyPrefix, prefix));
  async function release(): Promise<void> {
    try {
      await removeKeys(connection, prefix);
      cancel();
    } finally {
      connection.close();
    }
  }
  return { redis, release };
}
