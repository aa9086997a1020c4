import { setImmediate as nextTurn } from 'node:timers/promises';
import { oncePerTick, TickBatcher } from '../../src/common/tick-batcher';

test('the items of one tick come together and in order; one added by the handler comes next', async () => {
  const batches: number[][] = [];
  const batcher = new TickBatcher<number>((items) => {
    if (batches.push(items) === 1) batcher.add(3);
  });
  batcher.add(1);
  batcher.add(2);
  expect(batches).toEqual([]);
  await nextTurn();
  expect(batches).toEqual([[1, 2], [3]]);
});

test('schedule gives one batch, even an empty one', async () => {
  const onBatch = jest.fn();
  const batcher = new TickBatcher(onBatch);
  batcher.schedule();
  batcher.schedule();
  await nextTurn();
  expect(onBatch.mock.calls).toEqual([[[]]]);
});

test('oncePerTick shares a run and its error, but not with a caller who comes after its start', async () => {
  const runs: any[] = [];
  const ask = oncePerTick(() => new Promise((resolve, reject) => runs.push({ resolve, reject })));
  const early = [ask(), ask()];
  await nextTurn();
  const late = ask();
  await nextTurn();
  expect(runs).toHaveLength(2);
  runs[0].reject('failed');
  runs[1].resolve('fresh');
  expect(await Promise.allSettled([...early, late])).toMatchObject([
    { reason: 'failed' },
    { reason: 'failed' },
    { value: 'fresh' },
  ]);
});
