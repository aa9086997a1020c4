import fc from 'fast-check';
import { Keyspace } from '../../src/engine/keys/keyspace';
import { isSharedMetaKey } from '../../src/engine/keys/parse';
import { StructureKeys, takenKey } from '../../src/engine/keys/structure-keys';
import { parseStructureKey } from '../../src/engine/keys/structure-parse';
import { TENANTS } from '../tenants/shop';

const awkward = fc.constantFrom(...TENANTS, 'id', 'meta', 'tenant', 'tenant:acme', 'last');

test('a key parses back into the structure, partition and tenant that it was made of', () => {
  const keyspace = new Keyspace('shop');
  const parts = fc.record({
    name: fc.constantFrom('cart', 'cart.3', 'é-1'),
    group: fc.constantFrom(undefined, 'sales', 'map'),
    partition: fc.constantFrom(undefined, 0, 3),
    tenant: fc.option(awkward, { nil: undefined }),
  });
  const property = fc.property(parts, awkward, (made, id) => {
    const partitions = made.partition === undefined ? 1 : 4;
    const placement = { kind: 'queue', name: made.name, group: made.group, partitions };
    const keys = new StructureKeys(keyspace, placement, made.partition, made.tenant);
    const expected = { ...made, kind: 'queue', hashtag: keys.hashtag };
    const idKey = keys.id(id);
    for (const key of [idKey, takenKey(idKey)]) {
      const parsed = parseStructureKey(keyspace, key);
      expect(parsed).toEqual({ ...expected, key, idKey, isLastNumber: false });
    }
    for (const key of [keys.fence, keys.lastNumber]) {
      expect(parseStructureKey(keyspace, key)).toEqual({ ...expected, key, isLastNumber: true });
      expect(isSharedMetaKey(key)).toBe(true);
    }
  });
  fc.assert(property, { seed: 15, numRuns: 300 });
});
