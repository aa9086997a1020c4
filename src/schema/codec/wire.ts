/**
 * The text of `FieldSchema.wire`: `[implicit ][unpacked ]type`. The type is that of the values
 * inside any arrays: a protobuf scalar, `message`, `google.protobuf.Timestamp`, or `enum` and a
 * JSON object that gives each member's number.
 */

import type { FieldSchema, FieldType } from '../types';

export const TIMESTAMP = 'google.protobuf.Timestamp';

export interface Wire {
  readonly type: string;
  /** Other writers leave the field out when it is zero or empty. */
  readonly implicit: boolean;
  /** Each number of an array is a field of its own. */
  readonly unpacked: boolean;
  /** For the type `enum`. */
  readonly numbers?: ReadonlyMap<string, number>;
}

export type ElementType = Exclude<FieldType, { kind: 'array' }>;

const LONGS = ['sint64', 'int64', 'uint64', 'fixed64', 'sfixed64'];
const INTEGERS = [...LONGS, 'sint32', 'int32', 'uint32', 'fixed32', 'sfixed32'];

/**
 * The protobuf types that can hold each kind, with the default first. An enum is text by default
 * because no number type could take every member that may be added.
 */
export const WIRE_TYPES: Record<ElementType['kind'], readonly string[]> = {
  string: ['string'],
  number: ['double', 'float', ...INTEGERS],
  int: [...INTEGERS, 'double'],
  boolean: ['bool'],
  bigint: [...INTEGERS, 'string'],
  date: [...LONGS, TIMESTAMP, 'string'],
  bytes: ['bytes'],
  json: ['string'],
  enum: ['string', ...INTEGERS],
  object: ['message'],
};

/** The type of the values inside any arrays. */
export function elementType(type: FieldType): ElementType {
  return type.kind === 'array' ? elementType(type.of) : type;
}

const defaultType = (type: FieldType) => WIRE_TYPES[elementType(type).kind][0];

export function wireOf(field: Pick<FieldSchema, 'type' | 'wire'>): Wire {
  const text = field.wire ?? defaultType(field.type);
  const [, implicit, unpacked, type, numbers] =
    /^(implicit )?(unpacked )?(\S*) ?(.*)$/s.exec(text) ?? [];
  return {
    type,
    implicit: Boolean(implicit),
    unpacked: Boolean(unpacked),
    numbers: numbers
      ? new Map(Object.entries(JSON.parse(numbers) as Record<string, number>))
      : undefined,
  };
}

/** The inverse of `wireOf`: `undefined` for the default. */
export function wireText(type: FieldType, wire: Wire): string | undefined {
  const numbers = wire.numbers && [...wire.numbers].sort((a, b) => a[1] - b[1]);
  const text = [
    wire.implicit && 'implicit',
    wire.unpacked && 'unpacked',
    wire.type,
    numbers && JSON.stringify(Object.fromEntries(numbers)),
  ]
    .filter(Boolean)
    .join(' ');
  return text === defaultType(type) ? undefined : text;
}

/** Whether bytes written for one version of a field mean the same to the other. */
export function sameEncoding(a: FieldSchema, b: FieldSchema): boolean {
  const [first, second] = [wireOf(a), wireOf(b)];
  return (
    first.type === second.type &&
    [...(first.numbers ?? [])].every(([member, number]) =>
      [...(second.numbers ?? [])].every(
        ([other, otherNumber]) => (member === other) === (number === otherNumber),
      ),
    )
  );
}
