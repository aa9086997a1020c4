import type { Entries, Row } from '../codec/types';
import { scalarType } from '../field-types/registry';
import type { FieldSchema, FieldType } from '../types';
import { declaredMemberAt } from '../unions';

/** Whether two row values are equal. Undeclared fields count only if `whole` is set. */
export function sameValue(type: FieldType, a: unknown, b: unknown, whole: boolean): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (type.kind === 'object') {
    // An undeclared member is all that its union holds, so it always counts.
    const counts = whole || (!!type.union && declaredMemberAt(type, a as Row) < 0);
    return sameFields(type.fields, a as Row, b as Row, counts);
  }
  if (type.kind === 'map') return sameEntries(type.of, a as Entries, b as Entries, whole);
  if (type.kind !== 'array') return scalarType(type).equals?.(a, b) ?? false;
  const [left, right] = [a as unknown[], b as unknown[]];
  return (
    left.length === right.length &&
    left.every((element, at) => sameValue(type.of, element, right[at], whole))
  );
}

function sameEntries(type: FieldType, a: Entries, b: Entries, whole: boolean): boolean {
  if (a.size !== b.size) return false;
  for (const [key, value] of a) if (!sameValue(type, value, b.get(key), whole)) return false;
  return true;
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
