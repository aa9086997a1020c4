import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { BlockAllocator } from '../../src/common/block-allocator';

const take = (allocator: BlockAllocator, length: number) =>
  Promise.all(Array.from({ length }, () => allocator.next()));

test('callers of one tick share one request, for whole blocks', async () => {
  const reserve = jest.fn(async (count: number) => 100 + count);
  const allocator = new BlockAllocator(4, reserve);
  expect(await take(allocator, 5)).toEqual([101, 102, 103, 104, 105]);
  expect(await take(allocator, 3)).toEqual([106, 107, 108]);
  expect(reserve.mock.calls).toEqual([[8]]);
});

test('a failed request rejects only the callers that it was for', async () => {
  let fail;
  const reserve = jest.fn().mockResolvedValue(4);
  reserve.mockReturnValueOnce(new Promise((_, reject) => (fail = reject)));
  const allocator = new BlockAllocator(4, reserve);
  const first = allocator.next();
  await nextTurn();
  const second = allocator.next();
  fail('down');
  expect(await Promise.allSettled([first, second])).toMatchObject([
    { reason: 'down' },
    { value: 1 },
  ]);
});

test('allocators on one counter give rising numbers, and none twice', async () => {
  const bursts = fc.array(fc.tuple(fc.nat(1), fc.nat(9), fc.boolean()));
  const property = async (blockSize: number, all: [number, number, boolean][]) => {
    let counter = 0;
    const reserve = (count: number) => nextTurn((counter += count));
    const allocators = [0, 1].map(() => new BlockAllocator(blockSize, reserve));
    const taken: Promise<number[]>[][] = [[], []];
    for (const [at, count, pauses] of all) {
      taken[at].push(take(allocators[at], count));
      if (pauses) await nextTurn();
    }
    const numbers = await Promise.all(taken.map(async (own) => (await Promise.all(own)).flat()));
    for (const own of numbers) expect(own).toEqual([...own].sort((a, b) => a - b));
    expect(new Set(numbers.flat()).size).toBe(all.reduce((sum, [, count]) => sum + count, 0));
  };
  await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 6 }), bursts, property), { seed: 1 });
});
