import { VARINT } from '../codec/protobuf-integers';
import { refuse } from '../validation-context';
import type { ScalarType } from './scalar-type';

const INPUTS = new Map([
  ['true', true],
  ['1', true],
  ['false', false],
  ['0', false],
]);

export const booleanType: ScalarType<boolean> = {
  option: { value: Boolean, label: 'Boolean' },
  description: 'a boolean',

  pack: (context) => (value) =>
    typeof value === 'boolean' ? value : refuse(context, 'must be true or false', value),

  text: () => ({
    write: (value) => (value ? 'true' : 'false'),
    read: (text) => (text === 'true' ? true : text === 'false' ? false : undefined),
  }),
  toJson: (value) => value,
  fromJson: (json) => (typeof json === 'boolean' ? json : undefined),

  protobufTypes: ['bool'],
  protobuf: () => ({
    wireType: VARINT,
    write: (writer, value: boolean) => writer.bool(value),
    read: (reader) => reader.bool(),
  }),

  indexPart: (value) => (value ? '1' : '0'),
  fromIndexPart: (part) => part === '1',

  parseInput: (context, text) =>
    INPUTS.get(text.toLowerCase()) ?? refuse(context, 'is not true, false, 1 or 0', text),
  isNeverEmpty: true,
};
