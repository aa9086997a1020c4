import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { KeyedMutex, KeyedQueue } from '../../src/common/keyed-queue';

test('KeyedQueue behaves as one list for each key, whose first job holds the key', () => {
  const steps = fc.array(fc.tuple(fc.nat(2), fc.boolean()), { size: 'medium' });
  const property = (all: [number, boolean][]) => {
    const queue = new KeyedQueue<number, number>();
    const model: number[][] = [[], [], []];
    all.forEach(([key, enters], job) => {
      if (enters) expect(queue.enter(key, job)).toBe(model[key].push(job) === 1);
      else {
        model[key].shift();
        expect(queue.next(key)).toBe(model[key][0]);
      }
      expect(queue.peek(key)).toBe(model[key][1]);
    });
  };
  fc.assert(fc.property(steps, property), { seed: 1 });
});

describe('KeyedMutex', () => {
  test('tasks that share a key run one at a time and in order, even if some throw', async () => {
    const task = fc.record({
      keys: fc.shuffledSubarray([0, 1, 2]),
      turns: fc.nat(3),
      throws: fc.boolean(),
    });
    const property = async (tasks) => {
      const mutex = new KeyedMutex<number>();
      const logs: number[][] = [[], [], []];
      const runs = tasks.map(({ keys, turns, throws }, id) =>
        mutex.run<void>(keys, async () => {
          for (const key of keys) logs[key].push(id);
          for (let turn = 0; turn < turns; turn++) await nextTurn();
          for (const key of keys) logs[key].push(id);
          if (throws) throw new Error('failed');
        }),
      );
      const rejected = (await Promise.allSettled(runs)).map(({ status }) => status === 'rejected');
      expect(rejected).toEqual(tasks.map(({ throws }) => throws));
      logs.forEach((log, key) => {
        expect(log).toEqual(tasks.flatMap(({ keys }, id) => (keys.includes(key) ? [id, id] : [])));
      });
    };
    await fc.assert(fc.asyncProperty(fc.array(task), property), { seed: 1 });
  });

  test('a task does not wait for one with other keys', async () => {
    const mutex = new KeyedMutex<string>();
    expect(await mutex.run(['a'], () => mutex.run(['b'], () => 'ran'))).toBe('ran');
  });

  test.each([
    { maxHold: 5, maxWait: 600_000 },
    { maxHold: 600_000, maxWait: 5 },
  ])('with %j a slow task holds nobody up, and its key ends up free', async (limits) => {
    const mutex = new KeyedMutex<string>(limits);
    expect(await mutex.run(['a'], () => mutex.run(['a'], () => 'ran'))).toBe('ran');
    const task = jest.fn();
    const last = mutex.run(['a'], task);
    expect(task).toHaveBeenCalledTimes(1);
    await last;
  });
});
