import fc from 'fast-check';
import { descendsFrom, historyOf, type Revision } from '../../../src/records/catalog/history';
import { schemaOf } from '../../schema/define';

const schema = schemaOf({});

test('an entry descends from exactly the entries that it was made from', () => {
  // Each entry is made from an earlier one, as after a snapshot, or from none.
  const parents = fc.array(fc.option(fc.nat(), { freq: 8 }), { maxLength: 30 });
  const property = fc.property(parents, (choices) => {
    const made: { entry: Revision; line: number[] }[] = [];
    for (const [at, choice] of choices.entries()) {
      const parent = choice === null ? undefined : made[choice % at];
      const epoch = 10 + at;
      const entry = {
        schema,
        epoch,
        ...historyOf({ schema }, epoch, parent ? [parent.entry] : []),
      };
      made.push({ entry, line: [...(parent?.line ?? []), epoch] });
    }
    for (const { entry, line } of made) {
      const found = made.filter((other) => descendsFrom(entry, other.entry));
      expect(found.map((other) => other.entry.epoch)).toEqual(line);
    }
  });
  fc.assert(property, { seed: 14 });
});

test('a line of any length, by either release, stays bounded and is never taken for a loss', () => {
  const property = fc.property(fc.array(fc.boolean(), { maxLength: 90, size: 'max' }), (steps) => {
    const line: Revision[] = [];
    for (const [at, byRelease010] of steps.entries()) {
      const epoch = 10 + at * 3;
      const history = byRelease010 ? line.at(-1) : historyOf({ schema }, epoch, line.slice(-1));
      line.push({ ...history, schema, epoch });
      expect(line[at].ancestors?.length ?? 0).toBeLessThanOrEqual(32);
      expect(line.every((earlier) => descendsFrom(line[at], earlier))).toBe(true);
    }
  });
  fc.assert(property, { seed: 14, numRuns: 40 });
});
