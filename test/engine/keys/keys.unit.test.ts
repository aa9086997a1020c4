import fc from 'fast-check';
import { escapeLevel, unescapeLevel } from '../../../src/engine/keys/escape';
import { hashText } from '../../../src/engine/keys/hash';
import { Keyspace } from '../../../src/engine/keys/keyspace';
import { nextToken } from '../../../src/engine/keys/token';

test('a level reads back whole, and holds nothing that a key, hashtag or pattern would act on', () => {
  const text = fc.string({
    unit: fc.oneof(
      fc.string({ unit: 'binary', maxLength: 1 }),
      fc.constantFrom(...':%{}"\'\\*?[] \n\0\u00a0'),
    ),
  });
  fc.assert(
    fc.property(text, (value) => {
      const level = escapeLevel(value);
      expect(unescapeLevel(level)).toBe(value);
      expect(level).not.toMatch(/[:{}"'\\*?[\]\s\p{Cc}]/u);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test.each([
  ['lisi@163.com', 'lisi@163.com'],
  ['李四😀', '李四😀'],
  ['eu:west 7', 'eu%3Awest%207'],
  ['a}b{c', 'a%7Db%7Bc'],
  ['50%\u2028', '50%25%E2%80%A8'],
])('%j is the level %s', (value, level) => expect(escapeLevel(value)).toBe(level));

test.each(['a{b', 'a b', 'a*', 'shop:', ':shop', 7])('the prefix %p is refused', (prefix) => {
  expect(() => new Keyspace(prefix as string)).toThrow(/prefix must be/);
});

test('ids that rise in steps still spread evenly', () => {
  const counts = new Array(12).fill(0);
  for (let id = 0; id < 12_000 * 12; id += 12) counts[hashText(String(id)) % 12]++;
  expect(Math.min(...counts)).toBeGreaterThan(900);
  expect(Math.max(...counts)).toBeLessThan(1100);
});

test('tokens do not repeat', () => {
  expect(new Set(Array.from({ length: 20_000 }, nextToken)).size).toBe(20_000);
});
