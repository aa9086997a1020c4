import fc from 'fast-check';
import { Trail } from '../../../src/orm/events/trail';

test('a trail stays short, and has a mark close before any point of loss', () => {
  const lengths = fc.integer({ min: 1, max: 50_000 });
  const holds = (length: number) => {
    const trail = new Trail();
    for (let number = 0; number < length; number++) trail.add({ id: `1-${number}` });
    const numbers = trail.marks.map(({ id }) => Number(id.slice(2)));
    expect([numbers[0], numbers.at(-1), numbers.length < 512]).toEqual([0, length - 1, true]);
    const tooFar = numbers.slice(1).filter((next, index) => {
      const [lost, repeated] = [length - next, next - 1 - numbers[index]];
      return repeated > (lost < 256 ? 0 : lost / 7);
    });
    expect(tooFar).toEqual([]);
  };
  fc.assert(fc.property(lengths, holds), { seed: 1, numRuns: 30 });
});
