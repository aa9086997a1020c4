import { CorruptRecordError } from '../../../src/common/errors';
import { array, entity, enumOf, field, formats, nested } from './schemas';

const loose = { optional: true, nullable: true };

describe.each(Object.entries(formats))('%s', (_, { write, read, update }) => {
  test.each([
    ['arrays', array('string'), [['a|b', 'c,d'], [], [''], ['null']]],
    ['arrays of arrays', array(array('int')), [[], [[]], [[], []], [[0], [], [1, 2]]]],
    ['strings', 'string', ['', 'null', '\\N', '\\\\N', 'a\0b', '😀']],
    ['booleans', 'boolean', [false, true]],
    ['integers', 'int', [0, -1, 2 ** 31, -(2 ** 31), 2 ** 53 - 1, 1 - 2 ** 53]],
    ['numbers', 'number', [0, -0, 0.1, 1e21, 5e-324, Infinity, -Infinity]],
    ['bigints', 'bigint', [0n, 9007199254740995n, 2n ** 63n - 1n, -(2n ** 63n)]],
    ['dates', 'date', [0, Date.UTC(1969, 6, 20, 20, 17, 40, 1), 8.64e15, -8.64e15]],
    ['bytes', 'bytes', [Buffer.from('c328fe', 'hex'), Buffer.alloc(0)]],
    ['JSON', 'json', ['null', '"null"', '{}', '{"$json":"null"}']],
    ['mixed enums', enumOf(1, '1', '"1"', ''), [1, '1', '"1"', '']],
    ['objects', nested(field('mail', 'string', loose)), [[undefined], [null], ['']]],
  ])('keeps %s apart from each other, from null and from unset', (_name, type, values) => {
    const schema = entity(field('value', type, loose));
    for (const value of [...values, null, undefined]) {
      expect(read(schema, write(schema, [value]))).toEqual([value]);
    }
  });

  test('keeps newer fields, at every depth, when an older class updates', () => {
    const classOf = (...more) => {
      const inner = nested(field('n', 'int'), ...more);
      return entity(field('id', 'int'), field('one', inner), field('many', array(inner)), ...more);
    };
    const older = classOf();
    const newer = classOf(
      field('text', 'string'),
      field('none', 'string', loose),
      field('empty', array('int')),
    );
    const extra = ['new', null, []];
    const stored = write(newer, [1, [2, ...extra], [[3, ...extra]], ...extra]);
    const before = read(older, stored);
    const edit = (row, changes) => Object.assign([...row], { unknown: row.unknown }, changes);
    const after = edit(before, {
      1: edit(before[1], { 0: 20 }),
      2: [edit(before[2][0], { 0: 30 })],
    });
    expect(read(newer, update(older, stored, before, after))).toEqual([
      1,
      [20, ...extra],
      [[30, ...extra]],
      ...extra,
    ]);
  });

  test('reads an absent required field as its fallback, or names it', () => {
    const id = field('id', 'int');
    const stored = write(entity(id), [1]);
    const withField = (options) => read(entity(id, field('since', 'date', options)), stored);
    expect(withField({ fallback: '1970-01-01T00:00:01.000Z' })).toEqual([1, 1000]);
    expect(withField({ fallback: null, nullable: true })).toEqual([1, null]);
    expect(withField({ undeclared: true })).toEqual([1, undefined]);
    expect(() => withField({})).toThrow(CorruptRecordError);
    expect(() => withField({})).toThrow('lacks user.since');
  });

  test('does not take an empty array or a zero for an absent field', () => {
    const schema = entity(
      field('tags', array('string'), { fallback: ['new'] }),
      field('stock', 'int', { fallback: 5 }),
    );
    expect(read(schema, write(schema, [[], 0]))).toEqual([[], 0]);
  });

  test('refuses a stored null in a field that is not nullable', () => {
    const stored = write(entity(field('note', 'string', loose)), [null]);
    expect(() => read(entity(field('note', 'string')), stored)).toThrow('user.note is null');
  });

  test('keeps the meaning of enum values when members change', () => {
    const of = (...members) => entity(field('states', array(enumOf(...members))));
    const grown = of('c', 2.5, 1, 'b', '2', '1', 2, 'a');
    expect(read(grown, write(of('a', 'b', '1'), [['b', '1']]))).toEqual([['b', '1']]);
    expect(read(grown, write(of(1, 2), [[2, 1]]))).toEqual([[2, 1]]);
    expect(read(of('a'), write(grown, [['c', '2']]))).toEqual([['c', '2']]);
    expect(read(of(1), write(grown, [[2.5]]))).toEqual([[2.5]]);
    expect(() => read(of(1), write(grown, [['c']]))).toThrow(CorruptRecordError);
  });

  test.each(['number', 'int', 'boolean', 'bigint', 'date', enumOf(1)])(
    'names a field that is not %j, and does not quote it',
    (type) => {
      const of = (inner) => entity(field('card', nested(field('pin', inner))));
      const attempt = () => read(of(type), write(of('string'), [['secret!']]));
      expect(attempt).toThrow(CorruptRecordError);
      expect(attempt).toThrow(/^The stored user\.card\.pin is not (?!.*secret)/);
    },
  );
});
