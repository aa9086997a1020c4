import { PatternTree } from '../../../src/tools/audit/pattern-tree';
import { seeded } from '../../support/random';
import { leaves } from './leaves';

const range = (length) => Array.from({ length }, (_, at) => at);

test('the tree stays small and its totals true, however varied the keys', () => {
  const random = seeded(8);
  const word = () =>
    range(5)
      .map(() => random.pick([...'abcdefghijklmnopqrstuvwxyz']))
      .join('');
  const tree = new PatternTree();
  const add = (name) => tree.add({ name, type: 'string', expires: false, bytes: 10 }, true);
  for (let at = 0; at < 20_000; at++) {
    add(
      range(1 + random.int(15))
        .map(word)
        .join(':'),
    );
    add(`shop:user:${word()}:profile`);
  }
  expect((tree as any).root.size()).toBeLessThanOrEqual(20_000);
  const root = tree.finish();
  expect(root).toMatchObject({ keys: 40_000, bytes: 400_000 });
  expect(leaves(root.children)).toContainEqual(['shop:user:*:profile', 20_000]);
  expect(leaves(root.children).length).toBeLessThan(50);
});
