// Opens a test store through `import`, and is killed with a key stored.
import { createRequire } from 'node:module';
import { createTestStore } from 'keywright/testing';

const required = createRequire(import.meta.url)('keywright/testing');
const own = await required.createTestStore();
const store = await createTestStore({ redis: process.env.REDIS_URL });
const counts = [
  await own.counter('runs').increment('a'),
  await store.counter('runs').increment('a'),
];
process.stdout.write(JSON.stringify(counts), () => process.kill(process.pid, 'SIGKILL'));
