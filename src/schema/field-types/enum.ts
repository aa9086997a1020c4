import { isJsonObject, parseJson } from '../codec/json-values';
import { INTEGER_NAMES, VARINT } from '../codec/protobuf-integers';
import { integerCodec } from '../codec/protobuf-values';
import { numberOfPart, numberPart, textOfPart, textPart } from '../codec/sortable-text';
import type { ValueCodec } from '../codec/types';
import type { LeafType } from '../types';
import { refuse } from '../validation-context';
import { isJsonNumber, numberFromText, numberToText, specialNumber } from './number';
import type { RejectValue, ScalarType } from './scalar-type';

type EnumField = Extract<LeafType, { kind: 'enum' }>;

/**
 * A member of a set of strings or numbers. Readers accept unknown members, which a newer class may
 * have added. It has no `option`, because any enum object declares it.
 */
export const enumType: ScalarType<string | number, EnumField> = {
  description: 'a value of its enum',

  pack(context, { values }) {
    const members = new Map<unknown, unknown>(values.map((value) => [value, value]));
    return (value, base) =>
      members.get(value) ??
      (base !== undefined && value === base
        ? base
        : refuse(context, 'must be a member of its enum', value));
  },

  text: ({ values }) => ({ write: enumToText, read: enumReader(values) }),
  toJson: (value) =>
    typeof value === 'string' || isJsonNumber(value) ? value : { number: numberToText(value) },
  fromJson(json, { values }) {
    const value = isJsonObject(json) ? specialNumber(json.number) : json;
    return fitsEnum(values, value) ? value : undefined;
  },

  // The default is text because no number type could hold every member that may be added.
  protobufTypes: ['string', ...INTEGER_NAMES],
  protobuf: ({ type, numbers }, reject, { values }) =>
    type === 'enum'
      ? namedEnumCodec(numbers ?? new Map(), reject)
      : integerCodec(type, reject, { readable: fitsEnum(values, 0) }),

  indexPart: (value, folded) =>
    typeof value === 'number' ? `0${numberPart(value)}` : `1${textPart(value, folded)}`,
  fromIndexPart: (part) => (part[0] === '0' ? numberOfPart : textOfPart)(part.slice(1)),
  isText: true,

  parseInput(context, text, _, { values }) {
    const members = values.filter((member) => String(member) === text);
    if (members.length > 1) refuse(context, 'could be a string or a number of its enum', text);
    return members[0] ?? refuse(context, 'is not a member of its enum', text);
  },
  parseJsonInput: (_context, json, _format, { values }) =>
    values.includes(json as string) ? json : undefined,
};

/** A string that could be taken for a number is quoted, so the text never depends on the members. */
function enumToText(value: string | number): string {
  if (typeof value === 'number') return numberToText(value);
  return value[0] === '"' || numberFromText(value) !== undefined ? JSON.stringify(value) : value;
}

/** Whether `value` has the JavaScript type of some member. */
function fitsEnum(members: readonly (string | number)[], value: unknown): value is string | number {
  return members.some((member) => typeof member === typeof value);
}

function enumReader(members: readonly (string | number)[]): (text: string) => unknown {
  const known = new Map(members.map((member) => [enumToText(member), member]));
  return (text) => {
    const member = known.get(text);
    if (member !== undefined) return member;
    const value = text[0] === '"' ? parseJson(text) : (numberFromText(text) ?? text);
    return fitsEnum(members, value) ? value : undefined;
  };
}

/** A number that no member has reads as its digits, and is written back as that number. */
function namedEnumCodec(numbers: ReadonlyMap<string, number>, reject: RejectValue): ValueCodec {
  const members = new Map([...numbers].map(([member, number]) => [number, member]));
  return {
    wireType: VARINT,
    write(writer, value: string) {
      const number = numbers.get(value) ?? (`${+value | 0}` === value ? +value : reject(value));
      writer.int32(number);
    },
    read(reader) {
      const number = reader.int32();
      return members.get(number) ?? `${number}`;
    },
  };
}
