import fc from 'fast-check';
import { NamePattern } from '../../../src/tools/import/name-pattern';

test('a pattern gives back the id and field of a name, whatever its own text', () => {
  const word = fc.string({ minLength: 1 }).filter((text) => !text.includes(':'));
  const property = fc.property(word, word, word, (lead, id, field) => {
    const pattern = new NamePattern(`${lead}:{id}:{field}`, true);
    expect(pattern.parse(pattern.name(id, `${field}:x`))).toEqual({ id, field: `${field}:x` });
  });
  fc.assert(property, { seed: 8 });
});
