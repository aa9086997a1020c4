import type { FieldType, LeafType } from '../types';
import { bigintType } from './bigint';
import { booleanType } from './boolean';
import { bytesType } from './bytes';
import { dateType } from './date';
import { decimalType } from './decimal';
import { enumType } from './enum';
import { intType } from './int';
import { jsonType } from './json';
import { numberType } from './number';
import { pointType } from './point';
import type { ScalarType } from './scalar-type';
import { stringType } from './string';

/** Every scalar type by kind, in the order in which messages list them. */
export const SCALAR_TYPES: Readonly<Record<LeafType['kind'], ScalarType>> = {
  string: stringType,
  number: numberType,
  int: intType,
  boolean: booleanType,
  bigint: bigintType,
  decimal: decimalType,
  date: dateType,
  bytes: bytesType,
  point: pointType,
  json: jsonType,
  enum: enumType,
};

const BY_KIND = new Map(Object.entries(SCALAR_TYPES));

/** The implementation of a scalar type; `undefined` for an object or an array. */
export function scalarType(type: LeafType): ScalarType;
export function scalarType(type: FieldType): ScalarType | undefined;
export function scalarType(type: FieldType): ScalarType | undefined {
  return BY_KIND.get(type.kind);
}

/** Whether a type's values can be in an ordered index. */
export function isIndexable(type: FieldType): type is LeafType {
  return scalarType(type)?.indexPart !== undefined;
}

/** Whether a type is filtered by `near` and `box`. */
export function isSpatial(type: FieldType): boolean {
  return scalarType(type)?.isSpatial === true;
}

/** Whether a type's values can be sorted, and compared with anything but null. */
export function isComparable(type: FieldType): type is LeafType {
  return !isSpatial(type) && isIndexable(type);
}

/** Whether a type takes `startsWith` and `caseInsensitive`. */
export function isTextType(type: FieldType): boolean {
  return scalarType(type)?.isText === true;
}
