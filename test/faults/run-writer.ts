/** The main loop of a process that `startWriters` has started. */
import { Cluster } from 'ioredis';
import { Store } from 'keywright';
import { seeded } from '../support/random';
import { POLICY } from './bank';

const options = JSON.parse(process.argv[2]);
export const name: string = options.name;
export const random = seeded(options.seed);
export const report = (message) => process.send(message);
let running = true;

async function repeat(store, step, expected) {
  while (running) {
    await step(store).catch((error) => {
      if (error.name === 'UnknownOutcomeError') report({ unknown: `${step.name}: ${error.cause}` });
      else if (!expected.includes(error.name)) report({ error: error.stack });
    });
  }
}

/** Repeats all the steps at once until told to stop. `expected` names the errors that are no fault. */
export async function runWriter({ prefix, entities, setUp, steps, expected }) {
  const { redis, cluster } = options;
  const client = cluster && new Cluster(cluster.nodes, { natMap: cluster.natMap });
  client?.on('error', () => {});
  const policy = { ...POLICY, connectTimeout: 20_000 };
  const store = await Store.open({ redis: client ?? redis, prefix, entities, policy });
  await setUp(store);
  process.on('message', () => (running = false));
  report({ ready: true });
  await Promise.all(steps.map((step) => repeat(store, step, expected)));
  await store.close();
  client?.disconnect();
  process.send({ stopped: true }, () => process.disconnect());
}
