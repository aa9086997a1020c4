import { resolvePolicy } from '../../src/common/policy';
import { awaitRetry, internalAttempts } from '../../src/common/retry';
import { nextLoopTurn, sleep } from '../../src/common/timers';

jest.mock('../../src/common/timers', () => ({ nextLoopTurn: jest.fn(), sleep: jest.fn() }));
afterEach(() => jest.restoreAllMocks());

const giveUp = () => new Error('gave up');

test('the first retries are immediate, and then the pause doubles up to a ceiling', async () => {
  jest.spyOn(Math, 'random').mockReturnValue(0.5);
  for (const attempt of [1, 2]) await awaitRetry(attempt, 100, giveUp);
  expect(nextLoopTurn).not.toHaveBeenCalled();
  expect(sleep).not.toHaveBeenCalled();
  for (let attempt = 3; attempt <= 10; attempt++) await awaitRetry(attempt, 100, giveUp);
  expect(nextLoopTurn).toHaveBeenCalledTimes(1);
  expect(jest.mocked(sleep).mock.calls.flat()).toEqual([1, 2, 4, 8, 16, 25, 25]);
});

test('it gives up at the limit', async () => {
  await expect(awaitRetry(1, 2, giveUp)).resolves.toBeUndefined();
  await expect(awaitRetry(2, 2, giveUp)).rejects.toThrow('gave up');
});

test('maxAttempts can raise the limit of internal loops, but not lower it', () => {
  const limits = [1, 900].map((maxAttempts) => internalAttempts(resolvePolicy({ maxAttempts })));
  expect(limits).toEqual([200, 900]);
});
