import { markOutOfMemory } from '../../src/common/connection-failure';
import { ConnectionError } from '../../src/common/errors';
import { Semaphore } from '../../src/common/semaphore';

test('permits go to waiters in order, and are free again once nobody waits', async () => {
  const semaphore = new Semaphore(2, 60_000);
  expect([semaphore.acquire(), semaphore.acquire()]).toEqual([undefined, undefined]);
  const granted: number[] = [];
  const waits = [1, 2].map((id) => semaphore.acquire()!.then(() => granted.push(id)));
  semaphore.release(undefined);
  await waits[0];
  expect(granted).toEqual([1]);
  semaphore.release(undefined);
  await waits[1];
  semaphore.release(undefined);
  expect(semaphore.acquire()).toBeUndefined();
  expect(semaphore.acquire()).toBeDefined();
});

test('a connection failure rejects the waiters whose timeout has passed, and loses no permit', async () => {
  const semaphore = new Semaphore(1, 0);
  void semaphore.acquire();
  const waits = Promise.allSettled([semaphore.acquire()!, semaphore.acquire()!]);
  const cause = new ConnectionError('down');
  semaphore.release(cause);
  const rejection = { reason: { name: 'ConnectionError', cause } };
  expect(await waits).toMatchObject([rejection, rejection]);
  expect(semaphore.acquire()).toBeUndefined();
});

test.each([
  ['a connection failure within its timeout', new ConnectionError('down'), 60_000],
  ['a lack of memory', markOutOfMemory(new ConnectionError('full')), 0],
  ['any other error', new Error('invalid'), 0],
])('a waiter gets the permit after %s', async (_, error, timeout) => {
  const semaphore = new Semaphore(1, timeout);
  void semaphore.acquire();
  const wait = semaphore.acquire();
  semaphore.release(error);
  await expect(wait).resolves.toBeUndefined();
});
