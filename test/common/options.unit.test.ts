import { ValidationError } from '../../src/common/errors';
import {
  checkArgument,
  checkOptions,
  collectOptions,
  oneOf,
  TEXT,
  wholeNumber,
} from '../../src/common/options';

const RULES = { size: wholeNumber(1, 9), mode: oneOf('a', 'b', 'c') };
const check = (given: unknown, advise?) =>
  checkOptions(given, RULES, { label: 'find', entity: 'user', advise });

test.each([{}, { size: 1 }, { size: 9, mode: 'c' }, { size: undefined }])(
  '%j is valid',
  (given) => {
    expect(check(given)).toBe(given);
  },
);

test.each<[unknown, string]>([
  [null, 'find takes an object of options: size, mode.'],
  [[], 'find takes an object of options: size, mode.'],
  [{ sise: 1 }, 'find has no option sise; use one of size, mode.'],
  [{ toString: 1 }, 'find has no option toString; use one of size, mode.'],
  [{ mode: 'secret' }, "The option mode of find must be 'a', 'b' or 'c'."],
  ...[0, 10, 1.5, NaN, '1', null].map((size): [unknown, string] => [
    { size },
    'The option size of find must be a whole number from 1 to 9.',
  ]),
])('%j is refused', (given, message) => {
  expect(() => check(given)).toThrow(ValidationError);
  expect(() => check(given)).toThrow(expect.objectContaining({ message, entity: 'user' }));
});

test('an owner can advise on an unknown option', () => {
  expect(() => check({ take: 1 }, () => 'write size')).toThrow('no option take; write size.');
});

test('collectOptions reports every problem, and keeps the valid options', () => {
  const problems: string[] = [];
  expect(collectOptions(undefined, RULES, 'find', problems)).toEqual({});
  expect(collectOptions({ size: 0, mode: 'a', x: 1 }, RULES, 'find', problems)).toEqual({
    mode: 'a',
  });
  expect(problems).toEqual([
    expect.stringContaining('option size'),
    expect.stringContaining('no option x'),
  ]);
});

test('checkArgument gives a valid argument back, and names an invalid one', () => {
  expect(checkArgument('user', 'group', 'mail', TEXT)).toBe('mail');
  expect(() => checkArgument('user', 'group', '', TEXT)).toThrow('The group of a call on user');
});
