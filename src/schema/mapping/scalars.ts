/** Validates scalars against their field's type, protobuf type and bounds. */
import { BoundError } from '../../common/errors';
import { INTEGER_TYPES } from '../codec/protobuf-integers';
import { wireOf } from '../codec/wire';
import { scalarType } from '../field-types/registry';
import type { Pack, ScalarType } from '../field-types/scalar-type';
import { isLeaf } from '../paths';
import type { FieldSchema, FieldType } from '../types';
import { nameOf, refuse, type ValidationContext } from '../validation-context';

type Limits = Pick<FieldSchema, 'wire' | 'min' | 'max'>;

/** Adds the check of a protobuf or default range to `pack`. A value that the row already holds passes. */
function withinRange(
  context: ValidationContext,
  pack: Pack,
  { min, max }: { readonly min: number | bigint; readonly max: number | bigint },
): Pack {
  return (value, base) => {
    const packed = pack(value, base) as number | bigint;
    return (packed >= min && packed <= max) || packed === base
      ? packed
      : refuse(context, `must be from ${min} to ${max}`, value);
  };
}

/** Adds the check of a field's `min` and `max` to `pack`. A value that the row already holds passes. */
function withinBounds(
  context: ValidationContext,
  pack: Pack,
  scalar: ScalarType,
  { min, max }: Limits,
): Pack {
  const bounds = scalar.bounds!;
  const show = (bound: string) => bounds.show?.(bound) ?? bound;
  const sides = [min && `at least ${show(min)}`, max && `at most ${show(max)}`].filter(Boolean);
  const least = min ? bounds.parse(min) : -Infinity;
  const most = max ? bounds.parse(max) : Infinity;
  return (value, base) => {
    const packed = pack(value);
    const size = bounds.measure ? bounds.measure(packed) : (packed as number | bigint);
    if ((size >= least && size <= most) || packed === base) return packed;
    const side = size < least ? 'min' : 'max';
    // A type that is measured has text as its row form, and so has its bound.
    const bound = bounds.measure ? { min, max }[side] : { min: least, max: most }[side];
    throw new BoundError(`${nameOf(context)} must be ${sides.join(' and ')}.`, {
      entity: context.entity,
      field: context.path,
      value,
      side,
      bound: (scalar.unpack?.(bound) ?? bound) as BoundError['bound'],
    });
  };
}

/** Validates one non-null scalar and returns its row form. */
export function packScalar(
  context: ValidationContext,
  type: FieldType,
  { wire, min, max }: Limits = {},
): Pack {
  if (!isLeaf(type)) {
    return (value) => refuse(context, 'is not a scalar; name a field inside it', value);
  }
  const scalar = scalarType(type);
  const { bounds } = scalar;
  let pack = scalar.pack(context, type);
  if (!bounds) return pack;

  // The field's own bounds come first, so that -1 in a `uint32` with `min: 0` is a `BoundError`.
  if (min !== undefined || max !== undefined)
    pack = withinBounds(context, pack, scalar, { min, max });
  // An integer protobuf type bounds the field. The codec refuses whatever else it cannot hold.
  const integer = wire === undefined ? undefined : INTEGER_TYPES[wireOf({ type, wire }).type];
  const range = integer ?? bounds.defaultRange;
  return range ? withinRange(context, pack, range) : pack;
}
