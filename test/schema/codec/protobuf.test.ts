import { CorruptRecordError, SchemaError, ValidationError } from '../../../src/common/errors';
import { protobufCodec } from '../../../src/schema/codec/protobuf';
import { sameEncoding } from '../../../src/schema/codec/wire';
import { array, entity, enumOf, field, nested, STAMP } from './schemas';

const bare = (...fields) => protobufCodec(entity(...fields), { stamped: false });
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test('writes compact, plain fields', () => {
  const codec = bare(field('n', 'int'), field('list', array('int')), field('none', array('int')));
  expect(codec.encode([-1, [1, 2], []], '')).toEqual(hex('0801 12020204 f27f0106'));
});

test.each([
  ['bigint', undefined, 2n ** 63n],
  ['bigint', 'uint64', -1n],
  ['int', 'int32', 2 ** 31],
  ['int', 'fixed64', -1],
  ['number', 'int32', 1.5],
  ['number', 'sint64', -0],
  ['number', 'float', Math.PI],
  ['number', 'float', 1e300],
  ['date', 'google.protobuf.Timestamp', 8e15],
  [enumOf('a', 'b'), 'enum {"a":1}', 'b'],
])('refuses a %j that %s cannot keep, then encodes again', (type, wire, value) => {
  const codec = bare(field('box', nested(field('n', type, { wire, optional: true }))));
  expect(() => codec.encode([[value]], '')).toThrow(ValidationError);
  expect(() => codec.encode([[value]], '')).toThrow('user.box.n cannot be kept');
  expect(codec.encode([[undefined]], '')).toEqual(hex('0a00'));
});

test('refuses a field number that is missing, reused or its own', () => {
  for (const tag of [undefined, 1, 2046, 2047]) {
    expect(() => bare(field('a', 'int'), field('b', 'int', { tag }))).toThrow(SchemaError);
  }
});

test('shares no bytes with a reply or with another blob', () => {
  const whole = bare(field('a', 'bytes'), field('b', 'bytes'));
  const blob = whole.encode([hex('c328fe'), hex('01')], '');
  whole.encode([hex('000000'), hex('00')], '');
  const reply = Buffer.alloc(blob.length, blob);
  const { row } = bare(field('a', 'bytes')).decode(reply);
  reply.fill(0);
  expect([row[0], row.unknown]).toEqual([hex('c328fe'), hex('120101')]);
});

test.each([
  ['a cut string', 'string', '0a05 61'],
  ['a string that is not UTF-8', 'string', '0a02 c328'],
  ['field number 0', 'string', '0000'],
  ['a string that passes the end of its message', nested(field('s', 'string')), '0a02 0a02 1001'],
  ['an integer beyond the safe range', 'int', '08 ffffffffffffffff7f'],
  ['NaN', 'number', '09 000000000000f87f'],
])('refuses %s', (_, type, bytes) => {
  expect(() => bare(field('value', type)).decode(hex(bytes))).toThrow(CorruptRecordError);
});

describe('from other writers', () => {
  test('numbers may be packed or not, and a message may come in parts', () => {
    const codec = bare(
      field('list', array('int')),
      field('size', nested(field('w', 'int'), field('h', 'int'))),
    );
    const { row } = codec.decode(hex('0802 12020802 0a020406 12021004'));
    expect(row).toEqual([
      [1, 2, 3],
      [1, 2],
    ]);
  });

  test('a value wins over an old mark', () => {
    const codec = bare(field('n', 'int', { nullable: true }));
    expect(codec.decode(hex('f27f0103 0802')).row).toEqual([1]);
    expect(codec.decode(hex('0802 f07f03')).row).toEqual([1]);
  });

  test('an absent field without presence is zero, unless Keywright wrote the message', () => {
    const codec = bare(
      field('stock', 'int', { wire: 'implicit int32', fallback: 5 }),
      field('name', 'string', { wire: 'implicit string' }),
      field('tags', array('string'), { wire: 'implicit string' }),
      field('note', 'string', { wire: 'implicit string', optional: true }),
    );
    expect(codec.decode(Buffer.alloc(0)).row).toEqual([0, '', [], undefined]);
    expect(codec.decode(bare().encode([], STAMP)).row).toEqual([5, '', [], undefined]);
  });

  test('an enum number that no member has is kept', () => {
    const codec = bare(field('state', enumOf('on'), { wire: 'enum {"on":1}' }));
    expect(codec.decode(hex('0807')).row).toEqual(['7']);
    expect(codec.encode(['7'], '')).toEqual(hex('0807'));
  });
});

test('sameEncoding allows all but a change of meaning', () => {
  const same = (type, a, b) =>
    sameEncoding(field('f', type, { wire: a }), field('f', type, { wire: b }));
  expect(same(array('int'), undefined, 'implicit unpacked sint64')).toBe(true);
  expect(same('int', undefined, 'int64')).toBe(false);
  expect(same(enumOf('a'), 'enum {"a":1}', 'enum {"a":1,"b":2}')).toBe(true);
  expect(same(enumOf('a'), 'enum {"a":1}', 'enum {"a":2}')).toBe(false);
  expect(same(enumOf('a'), 'enum {"a":1}', 'enum {"b":1}')).toBe(false);
});
