/** Validates scalars against their field's type, protobuf type and bounds. */
import { INTEGER_TYPES } from '../codec/protobuf-integers';
import { wireOf } from '../codec/wire';
import { scalarType } from '../field-types/registry';
import type { Pack } from '../field-types/scalar-type';
import type { FieldSchema, FieldType } from '../types';
import { refuse, type ValidationContext } from '../validation-context';

type Limits = Pick<FieldSchema, 'wire' | 'min' | 'max'>;

/** Adds a range check to `pack`. A value that the row already holds passes. */
function within(
  context: ValidationContext,
  pack: Pack,
  [min, max]: readonly [number | bigint, number | bigint],
  text: string,
  measure?: (value: unknown) => number | bigint,
): Pack {
  return (value, base) => {
    const packed = pack(value);
    const size = measure ? measure(packed) : (packed as number | bigint);
    return (size >= min && size <= max) || packed === base ? packed : refuse(context, text, value);
  };
}

/** Validates one non-null scalar and returns its row form. */
export function packScalar(
  context: ValidationContext,
  type: FieldType,
  { wire, min, max }: Limits = {},
): Pack {
  if (type.kind === 'object' || type.kind === 'array') {
    return (value) => refuse(context, 'is not a scalar; name a field inside it', value);
  }
  const scalar = scalarType(type);
  const { bounds } = scalar;
  let pack = scalar.pack(context, type);
  if (!bounds) return pack;

  // An integer protobuf type bounds the field. The codec refuses whatever else it cannot hold.
  const integer = wire === undefined ? undefined : INTEGER_TYPES[wireOf({ type, wire }).type];
  const range = integer ?? bounds.defaultRange;
  if (range) {
    pack = within(
      context,
      pack,
      [range.min, range.max],
      `must be from ${range.min} to ${range.max}`,
    );
  }
  if (min === undefined && max === undefined) return pack;

  const show = (bound: string) => bounds.show?.(bound) ?? bound;
  const sides = [min && `at least ${show(min)}`, max && `at most ${show(max)}`].filter(Boolean);
  const declared = [
    min ? bounds.parse(min) : -Infinity,
    max ? bounds.parse(max) : Infinity,
  ] as const;
  return within(context, pack, declared, `must be ${sides.join(' and ')}`, bounds.measure);
}
