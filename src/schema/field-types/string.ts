/// <reference lib="es2024.string" />
import { DELIMITED } from '../codec/protobuf-integers';
import { textOfPart, textPart } from '../codec/sortable-text';
import { refuse } from '../validation-context';
import type { ScalarType } from './scalar-type';

export const stringType: ScalarType<string> = {
  option: { value: String, label: 'String' },
  description: 'a string',

  pack: (context) => (value) => {
    if (typeof value !== 'string') return refuse(context, 'must be a string', value);
    if (value.isWellFormed()) return value;
    return refuse(context, 'must be text with no lone surrogate', value);
  },

  text: () => ({ write: unchanged, read: unchanged }),
  toJson: unchanged,
  fromJson: (json) => (typeof json === 'string' ? json : undefined),

  protobufTypes: ['string'],
  protobuf: () => ({
    wireType: DELIMITED,
    write: (writer, value: string) => writer.string(value),
    read: (reader) => reader.stringVerify(),
  }),

  indexPart: textPart,
  fromIndexPart: textOfPart,
  isText: true,

  parseInput: (_, text) => text,
  parseJsonInput(context, json) {
    // Parsing has lost how the source spelled a fraction or a boolean.
    const isLost =
      typeof json === 'number' ? !Number.isSafeInteger(json) : typeof json === 'boolean';
    if (isLost) refuse(context, 'holds JSON of another type', json);
  },
};

function unchanged(text: string): string {
  return text;
}
