import { INTEGER_NAMES, INTEGER_TYPES } from '../codec/protobuf-integers';
import { integerOfPart, integerPart } from '../codec/sortable-text';
import { refuse } from '../validation-context';
import type { ScalarType } from './scalar-type';
import { sumOfBigints } from './sums';

const INTEGER = /^-?\d+$/;

/** A 64-bit integer: signed, unless a `.proto` file gives the field an unsigned type. */
export const bigintType: ScalarType<bigint> = {
  option: { value: BigInt, label: 'BigInt' },
  description: 'a bigint',

  pack: (context) => (value) =>
    typeof value === 'bigint' ? value : refuse(context, 'must be a bigint', value),
  bounds: {
    fromOption: (option) =>
      typeof option === 'bigint' || Number.isSafeInteger(option) ? String(option) : undefined,
    parse: BigInt,
    defaultRange: INTEGER_TYPES.int64,
  },

  text: () => ({ write: String, read: bigintFromText }),
  toJson: (value) => value.toString(),
  fromJson: (json) => (typeof json === 'string' ? bigintFromText(json) : undefined),

  protobufTypes: [...INTEGER_NAMES, 'string'],
  protobuf({ type }, reject) {
    const integer = INTEGER_TYPES[type];
    if (!integer) return undefined;
    return {
      wireType: integer.wireType,
      write: (writer, value: bigint) =>
        value >= integer.min && value <= integer.max ? integer.write(writer, value) : reject(value),
      read: (reader) => BigInt(integer.read(reader)),
    };
  },

  indexPart: integerPart,
  fromIndexPart: (part) => BigInt(integerOfPart(part)),
  startSum: sumOfBigints,
  increment(context, by) {
    if (typeof by !== 'bigint' && !Number.isSafeInteger(by)) {
      refuse(context, 'needs a whole number as its step', by);
    }
    const step = BigInt(by as number | bigint);
    return { addTo: (value = 0n) => value + step };
  },

  parseInput: (context, text) => bigintFromText(text) ?? refuse(context, 'is not an integer', text),
  isNeverEmpty: true,
};

function bigintFromText(text: string): bigint | undefined {
  return INTEGER.test(text) ? BigInt(text) : undefined;
}
