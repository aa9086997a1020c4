import fc from 'fast-check';
import { EntityKeys, pageKey, stagingOf } from '../../../src/engine/keys/entity-keys';
import { escapeLevel } from '../../../src/engine/keys/escape';
import { Keyspace, receiptsKey } from '../../../src/engine/keys/keyspace';
import {
  entityPattern,
  isPageKey,
  isSharedMetaKey,
  leadingHashtag,
  parseEntityKey,
  possibleBases,
  prefixOfSchemaKey,
} from '../../../src/engine/keys/parse';

const shop = new Keyspace('eu:shop');
const user = { name: 'user', partitions: 1 };

test('every key of an entity parses back into its parts', () => {
  const keysOf = fc
    .tuple(fc.constantFrom(undefined, 'a:b'), fc.constantFrom({}, { group: 'g' }), fc.nat(11))
    .map(
      ([prefix, group, number]) =>
        new EntityKeys(new Keyspace(prefix), { ...user, ...group, partitions: 12 }, number),
    );
  const text = fc.string({ unit: fc.constantFrom(...'a1:%{} 李') });
  fc.assert(
    fc.property(keysOf, text, (keys, id) => {
      const [index, value] = ['email', `${escapeLevel(id)}:7`];
      const expected: [string, object][] = [
        [keys.record(id), { kind: 'record', id }],
        [keys.note(id), { kind: 'note', id }],
        [keys.bucket(3), { kind: 'bucket' }],
        [keys.claim(index, value), { kind: 'claim', index, value }],
        [keys.claimBucket(index, 3), { kind: 'claimBucket', index }],
        [keys.index(index), { kind: 'index', index }],
        [pageKey(keys.index(index), 'p1'), { kind: 'index', index, page: 'p1' }],
        [keys.fence, { kind: 'fence' }],
        [keys.buildProgress, { kind: 'buildProgress' }],
        [keys.epoch, { kind: 'meta' }],
        [keys.events, { kind: 'meta' }],
      ];
      for (const [key, parts] of expected) {
        expect(parseEntityKey(keys.base, key)).toEqual(parts);
        expect(leadingHashtag(key)).toBe(keys.hashtag);
        expect(possibleBases(key)).toContain(keys.base);
        expect(isPageKey(key)).toBe('page' in parts);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('a key that Keywright would not write parses without an error', () => {
  const { base } = new EntityKeys(shop, user, 0);
  expect(parseEntityKey(base, `${base}id:50%`)).toEqual({ kind: 'record' });
  expect(parseEntityKey(base, `${base}idx`)).toEqual({ kind: 'unknown' });
  expect(possibleBases('session:7')).toEqual([]);
});

test('a staged record lies among the bookkeeping of its target, and rebases onto its final key', () => {
  for (const target of [user, { ...user, partitions: 4 }, { ...user, group: 'g' }]) {
    const [staged, final] = [stagingOf(target), target].map((one) => new EntityKeys(shop, one, 0));
    expect(staged.record('1')).toBe(`${final.meta}next:id:1`);
    expect(parseEntityKey(final.base, staged.record('1')).kind).toBe('meta');
    expect(final.rebase(staged.record('1'), staged)).toBe(final.record('1'));
  }
});

test.each([
  [user, 'all', 'eu:shop:{user}:*'],
  [{ ...user, partitions: 12 }, 'record', 'eu:shop:{user.*}:id:*'],
  [{ ...user, group: 'g' }, 'index', 'eu:shop:{g}:user:idx:*'],
] as const)('the pattern of %j for %s keys is %s', (placement, target, pattern) => {
  expect(entityPattern(shop, placement, target)).toBe(pattern);
});

test('the key of a stored schema gives its prefix', () => {
  expect(prefixOfSchemaKey(shop.schemaOf('user').key)).toBe('eu:shop');
  expect(prefixOfSchemaKey(new Keyspace(undefined).schemaOf('user').key)).toBe('');
  expect(prefixOfSchemaKey('other}:meta:schema')).toBeUndefined();
});

test('bookkeeping is recognised without a schema', () => {
  const placed = [
    shop.entityNames,
    shop.schemaOf('user'),
    shop.sequenceOf('user'),
    shop.importLogOf('user', 7),
  ];
  const keys = [...placed.map(({ key }) => key), receiptsKey(shop.hashtag('user'), 'lane')];
  expect(keys.filter((key) => !isSharedMetaKey(key))).toEqual([]);
  expect(isSharedMetaKey(new EntityKeys(shop, user, 0).record('1'))).toBe(false);
});
