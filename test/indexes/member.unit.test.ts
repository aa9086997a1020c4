import fc from 'fast-check';
import { END, keyOfPart, lastPart, partOf, TOP } from '../../src/indexes/member';

const byValue = (a, b) => Number(a > b) - Number(a < b);
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const edges = fc.constantFrom(...'\0\x01\x02\x03\x04a\uD7FE\uD7FF\uE000\uFFFF😀\u{10FFFF}');
const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: edges, maxLength: 3 }));
const int = fc.oneof(fc.maxSafeInteger(), fc.integer({ min: -5000, max: 5000 }));
const bigint = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n), int.map(BigInt));

const KINDS: [any, fc.Arbitrary<any>, any][] = [
  ['string', text, byBytes],
  ['number', fc.oneof(fc.double({ noNaN: true }), int), byValue],
  ['int', int, byValue],
  ['bigint', bigint, byValue],
  ['boolean', fc.boolean(), byValue],
  ['bytes', fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)), byBytes],
];

test.each(KINDS)(
  '%s values keep their order, in JavaScript and as bytes',
  (kind, values, compare) => {
    fc.assert(
      fc.property(values, values, (a, b) => {
        const [x, y] = [a, b].map((value) => partOf({ kind }, value, false) + END);
        expect([byValue(x, y), byBytes(x, y)]).toEqual([compare(a, b), compare(a, b)]);
        expect(partOf({ kind }, null, false) + END < x && x < TOP).toBe(true);
        expect(x.indexOf(END)).toBe(x.length - 1);
      }),
      { seed: 1, numRuns: 1500 },
    );
  },
);

test.each([
  ['string', text],
  ['int', int],
  ['bigint', bigint],
])('a %s id reads back from a member', (kind: any, ids: fc.Arbitrary<any>) => {
  fc.assert(
    fc.property(ids, (id) => {
      expect(keyOfPart({ kind }, lastPart(`x${END}${partOf({ kind }, id, false)}`))).toBe(
        String(id),
      );
    }),
    { seed: 1, numRuns: 1500 },
  );
});
