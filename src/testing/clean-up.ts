/** The program that removes a test store's keys after its process has ended without `close()`. */
import { resolvePolicy } from '../common/policy';
import { connect } from '../redis/connect';
import { Connection } from '../redis/connection';
import { decodeJob, JOB_VARIABLE } from './clean-up-job';
import { removeKeys } from './remove-keys';

async function main(): Promise<void> {
  const { redis, prefix } = decodeJob(process.env[JOB_VARIABLE]!);
  const { timeout } = resolvePolicy();
  const connection = new Connection(await connect(redis, timeout), timeout);
  try {
    await removeKeys(connection, prefix);
  } finally {
    connection.close();
  }
}

void main();
