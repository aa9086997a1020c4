import fc from 'fast-check';
import { FieldWrites } from '../../src/structures/transaction/field-writes';

const FIELDS = ['a', 'b', 'c', ''];

test('every version keeps its contents, whichever version is written to later', () => {
  const write = fc.tuple(
    fc.nat(),
    fc.array(fc.constantFrom(...FIELDS), { maxLength: 3 }),
    fc.constantFrom('1', '2', '', null),
  );
  const property = fc.property(fc.array(write, { maxLength: 30, size: 'max' }), (writes) => {
    const versions = [{ actual: FieldWrites.NONE, model: new Map() }];
    for (const [pick, fields, raw] of writes) {
      const { actual, model } = versions.at(pick % 2 ? -1 : pick % versions.length);
      const added = fields.map((field) => [field, raw] as const);
      versions.push({ actual: actual.with(fields, raw), model: new Map([...model, ...added]) });
    }
    for (const { actual, model } of versions) {
      expect(actual.entries()).toEqual([...model]);
      expect(FIELDS.map((field) => actual.get(field))).toEqual(FIELDS.map((f) => model.get(f)));
      expect(actual.empty).toBe(model.size === 0);
    }
  });
  fc.assert(property, { seed: 13 });
});

test('a write does not copy the fields before it', () => {
  // With a copy for each write, this is over a billion map insertions.
  const began = performance.now();
  let writes = FieldWrites.NONE;
  for (let at = 0; at < 50_000; at++) writes = writes.with([String(at)], '1');
  expect(writes.entries()).toHaveLength(50_000);
  expect(performance.now() - began).toBeLessThan(5000);
});
