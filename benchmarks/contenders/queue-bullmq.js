// BullMQ, as the queue workload calls it: a Queue to add jobs, and a Worker to process them.
import { Queue, Worker } from 'bullmq';
import { requireProject } from '../harness/project.js';

const { Redis } = requireProject('ioredis');

const defaultJobOptions = {
  removeOnComplete: true,
  attempts: 20,
  backoff: { type: 'exponential', delay: 1000 },
};

export async function open({ redis: { url, prefix } }) {
  const options = { connection: new Redis(url, { maxRetriesPerRequest: null }), prefix };
  const queues = {
    pushed: new Queue('pushed', { ...options, defaultJobOptions }),
    drained: new Queue('drained', { ...options, defaultJobOptions }),
  };
  // A worker runs by itself, so each call waits for the next job that it completes.
  const completed = [];
  const callers = [];
  let concurrency = 1;
  let worker;

  async function createWorker() {
    worker = new Worker('drained', async () => {}, { ...options, concurrency, autorun: false });
    worker.on('completed', ({ data }) => {
      if (callers.length > 0) callers.shift()(data);
      else completed.push(data);
    });
    await worker.waitUntilReady();
  }
  await createWorker();

  return {
    expectCallers(count) {
      worker.concurrency = concurrency = count;
    },
    push: (name, value) => queues[name].add('mail', value),
    pushMany: (name, values) =>
      queues[name].addBulk(values.map((data) => ({ name: 'mail', data }))),
    async takeAndAck() {
      if (!worker.isRunning()) void worker.run();
      return completed.shift() ?? new Promise((resolve) => callers.push(resolve));
    },
    /** The next worker connects now, and starts with the clock. */
    async stopConsuming() {
      await worker.close();
      await createWorker();
    },
    unfinished: (name) => queues[name].getJobCountByTypes('waiting', 'active', 'delayed'),
    clear: (name) => queues[name].drain(),
  };
}
