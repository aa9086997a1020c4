/** Single values outside a record: filter operands, ids and tenants. */
import type { Id } from '../../common/id';
import { resolvePolicy } from '../../common/policy';
import { scalarType } from '../field-types/registry';
import type { FieldSchema, FieldType } from '../types';
import { refuse } from '../validation-context';
import { packScalar } from './scalars';

const policy = resolvePolicy();

/** A field's protobuf type counts here only where it replaces the type's default range. */
function rangeOnly(type: FieldType, wire: string | undefined) {
  return scalarType(type)?.bounds?.defaultRange && { wire };
}

/**
 * Checks one non-null scalar, with no min or max, and gives its row form. The field's `wire` lets a
 * bigint use the unsigned range.
 */
export function toValue(
  entityName: string,
  path: string,
  type: FieldType,
  input: unknown,
  wire?: string,
): unknown {
  const context = { entity: entityName, path, policy };
  if (input === undefined || input === null) refuse(context, 'needs a value here', input);
  return packScalar(context, type, rangeOnly(type, wire))(input);
}

/** A scalar's user form. */
export function fromValue(type: FieldType, value: unknown): unknown {
  const unpack = scalarType(type)?.unpack;
  return unpack && value !== undefined && value !== null ? unpack(value) : value;
}

/** One spelling for each integer, and no more digits than 64 bits need. */
const INTEGER = /^(?:0|-?[1-9]\d{0,19})$/;

/**
 * What checks an id or a tenant. A numeric one may come as its digits, as a route gives it. An id is
 * checked without its bounds, which older records need not meet.
 */
export function keyReader(entity: string, field: FieldSchema): (input: unknown) => Id {
  const { property, type, wire, role } = field;
  const context = { entity, path: property, policy };
  const limits = role === 'id' ? rangeOnly(type, wire) : field;
  const pack = packScalar(context, type, limits) as (input: unknown) => Id;
  const isDigits = (input: unknown) => typeof input === 'string' && INTEGER.test(input);
  if (type.kind === 'int') return (input) => pack(isDigits(input) ? Number(input) : input);
  if (type.kind === 'bigint') {
    return (input) =>
      pack(isDigits(input) || Number.isSafeInteger(input) ? BigInt(input as string) : input);
  }
  return (input) => pack(input) || refuse(context, 'must not be empty', input);
}
