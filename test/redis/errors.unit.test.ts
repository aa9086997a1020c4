import { isTransient, NotRunError, provesNotRun, replyCode } from '../../src/redis/errors';
import { failureReason } from '../../src/redis/connection';
import { toDriverError } from '../../src/redis/ioredis-errors';

test.each([
  // message, code, transient, proves that nothing ran
  ['LOADING Redis is loading the dataset in memory', 'LOADING', true, true],
  ['BUSY Redis is busy running a script.', 'BUSY', true, true],
  ['NOPERM this user has no permissions', 'NOPERM', false, true],
  ['OOM command not allowed script: 12ab', 'OOM', false, true],
  ['ERR Error running script (call to f_1): @user_script:9: -READONLY no', 'READONLY', true, true],
  ['WRONGTYPE Operation against a key script: 12ab', 'WRONGTYPE', false, false],
  ['Connection is closed.', undefined, true, false],
  ['read ECONNRESET', undefined, true, false],
])('%s', (message, ...expected) => {
  const error = toDriverError(new Error(message));
  expect([replyCode(error), isTransient(error), provesNotRun(error)]).toEqual(expected);
});

test('a Cluster client that gave up proves nothing, but its last reply is the reason', () => {
  const error = toDriverError(new Error('Too many Cluster redirections. Last error: TRYAGAIN x'));
  expect([isTransient(error), provesNotRun(error)]).toEqual([true, false]);
  expect(failureReason(error)).toBe('it replied TRYAGAIN');
});

test('a command that was never sent can be retried', () => {
  const error = new NotRunError('not connected');
  expect([isTransient(error), provesNotRun(error)]).toEqual([true, true]);
});

test.each([new TypeError('x is not a function'), new RangeError('Invalid length'), undefined])(
  '%s is no lost connection',
  (bug) => {
    expect(toDriverError(bug)).toBe(bug);
    expect([isTransient(bug), provesNotRun(bug)]).toEqual([false, false]);
  },
);
