import { ProblemList } from '../../src/tools/report';

test('a full list counts new problems as omitted, and still updates the listed ones', () => {
  const list = new ProblemList<string>();
  for (let i = 0; i < 10_000; i++) list.add(String(i), 'first');
  expect(list.add('another', 'first')).toBe(false);
  expect(list.add('7', 'second')).toBe(true);
  expect([list.listed.size, list.omitted, list.listed.get('7')]).toEqual([10_000, 1, 'second']);
});
