import type { Row } from '../codec/types';
import { scalarType } from '../field-types/registry';
import type { FieldSchema, FieldType } from '../types';

/** Whether two row values are equal. Undeclared fields count only if `whole` is set. */
export function sameValue(type: FieldType, a: unknown, b: unknown, whole: boolean): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (type.kind === 'object') return sameFields(type.fields, a as Row, b as Row, whole);
  if (type.kind !== 'array') return scalarType(type).equals?.(a, b) ?? false;
  const [left, right] = [a as unknown[], b as unknown[]];
  return (
    left.length === right.length &&
    left.every((element, at) => sameValue(type.of, element, right[at], whole))
  );
}

/** Whether two rows are equal. Undeclared fields count only if `whole` is set. */
export function sameFields(
  fields: readonly FieldSchema[],
  a: Row,
  b: Row,
  whole: boolean,
): boolean {
  for (let at = 0; at < fields.length; at++) {
    const { type, undeclared } = fields[at];
    if ((whole || !undeclared) && !sameValue(type, a[at], b[at], whole)) return false;
  }
  return true;
}
