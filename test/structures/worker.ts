// One process of a test. It does the job that it is sent, and closes its store.
import { setTimeout as sleep } from 'node:timers/promises';
import { Store } from 'keywright';

const tell = (message) => new Promise((resolve) => process.send(message, resolve));
const hang = () => tell('stuck').then(() => new Promise(() => undefined));

const jobs = {
  /** Each round takes a number, and raises a cached total under a lock. */
  async work(store, { rounds, stick }) {
    const [totals, numbers] = [store.cache('total'), store.sequence('n', { block: 7 })];
    for (let round = 0; round < rounds; round++) {
      await store.lock('l').using(
        1,
        async (_, lock) => {
          const total = ((await totals.get(1)) ?? 0) + 1;
          await totals.set(1, total);
          await tell({ total, fence: lock.fence, number: await numbers.next() });
          if (stick) await lock.renew(0.5).then(hang);
        },
        { timeout: Infinity },
      );
    }
  },

  /** Three callers keep taking one lock for 50 ms, until the process is killed. */
  async hog(store) {
    const take = async () => {
      for (;;) await store.lock('l').using(1, () => tell('held').then(() => sleep(50)));
    };
    await Promise.all([take(), take(), take()]);
  },

  async consume(store, { stick }) {
    const queue = store.queue('q', { ackWithin: stick ? 0.3 : 30 });
    process.once('message', () => store.close());
    for (let message; (message = await queue.take(1));) {
      if (stick) await hang();
      await message.ack();
      await tell({ value: message.value });
    }
  },

  async load(store, { stick }) {
    const loader = async () => {
      await store.counter('loads').increment(1);
      return stick ? hang() : process.pid;
    };
    await tell({
      value: await store.cache('c', { loadTtl: stick ? 0.5 : 30 }).getOrLoad(1, loader),
    });
  },
};

process.once('message', async ({ redis, prefix, job, ...settings }: any) => {
  const store = await Store.open({ redis, prefix, entities: [] });
  await jobs[job](store, settings);
  await store.close();
  process.disconnect();
});
