/** The members that the rows of unions hold. */
import type { Entries, Row } from './codec/types';
import { elementType } from './paths';
import type { FieldSchema, FieldType, ObjectType } from './types';

/** The members that are set. A valid row has one. */
export function membersOf({ fields }: ObjectType, row: Row): FieldSchema[] {
  return fields.filter((_, at) => row[at] !== undefined);
}

/**
 * The position of the member that is set, or -1 if the class lacks it. Declared members have the
 * same positions in every version of a stored schema.
 */
export function declaredMemberAt({ fields }: ObjectType, row: Row): number {
  return fields.findIndex((member, at) => !member.undeclared && row[at] !== undefined);
}

/** Whether some values are all objects with the same fields, as those of a declared member are. */
export function haveSameFields(type: FieldType, values: readonly unknown[]): type is ObjectType {
  if (type.kind !== 'object' || !values.every(Boolean)) return false;
  if (!type.union) return true;
  const members = new Set(values.map((row) => declaredMemberAt(type, row as Row)));
  return members.size === 1 && !members.has(-1);
}

/** Whether a value holds, at any depth, a member that its class lacks. */
export function holdsUndeclaredMember(type: FieldType, value: unknown): boolean {
  if (!value || elementType(type).kind !== 'object') return false;
  if (type.kind === 'array' || type.kind === 'map') {
    const values = [...(value as Row | Entries).values()];
    return values.some((one) => holdsUndeclaredMember(type.of, one));
  }
  const object = type as ObjectType;
  const row = value as Row;
  if (object.union && declaredMemberAt(object, row) < 0) return true;
  return object.fields.some(
    (one, at) => !one.undeclared && holdsUndeclaredMember(one.type, row[at]),
  );
}
