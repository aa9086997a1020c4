import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { dump, restored } from './text';

test.each(topologies)(
  'delayed messages, counts and dead letters are restored on %s',
  async (topology) => {
    const [from, to] = [
      await (await sandbox(topology)).open([]),
      await (await sandbox(topology)).open([]),
    ];
    const [jobs, copy] = [from, to].map((store) =>
      store.queue('jobs', { type: String, maxReceiveCount: 2 }),
    );
    const fail = async (delay) => (await jobs.take(1))!.release({ delay });
    await jobs.push(1, 'dead');
    await fail(0);
    await fail(0);
    await jobs.push(1, 'delayed');
    await fail(0.5);
    await jobs.pushMany(1, ['returned', 'fresh']);
    await fail(0);

    expect((await restored(to, await dump(from))).lines).toEqual([]);
    expect(await copy.deadLetters(1)).toEqual(await jobs.deadLetters(1));
    expect(await copy.countDeadLetters(1)).toBe(1);
    const counts = {};
    for (let left = 3; left > 0; left--) {
      const { value, receiveCount } = (await copy.take(1, { timeout: 5000 }))!;
      counts[value] = receiveCount;
    }
    expect(counts).toEqual({ returned: 2, fresh: 1, delayed: 2 });
  },
);

test('neither the holder of a lock nor its waiter is dumped', async () => {
  const box = await sandbox();
  const [holder, waiter] = [await box.open([]), await box.open([])];
  const held = await holder.lock('product').acquire(1);
  const waiting = waiter.lock('product').acquire(1);
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect((await dump(holder)).match(/"key":"[^"]*"/g)).toEqual([
    '"key":"{lock.product}:meta:fence"',
  ]);
  await held.release();
  await waiting;
});
