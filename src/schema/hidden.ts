/** Hidden fields as a schema shows them, which is all that a process without the class knows. */
import type { Entries, Row } from './codec/types';
import { nestedFields } from './paths';
import type { FieldSchema, FieldType } from './types';

/** The positions of the top-level fields that a `select` reads. */
export type Selection = readonly number[] & {
  /** The dotted properties of the nested hidden fields that it names. */
  readonly nested?: readonly string[];
};

/** Whether a field is hidden, or has a hidden one at any depth. */
export function holdsHidden({ hidden, type }: FieldSchema): boolean {
  return hidden === true || nestedFields(type).some(holdsHidden);
}

/** The dotted properties that a `select` names, and those that lead to them. */
export function revealedBy(fields: readonly FieldSchema[], select: Selection): Set<string> {
  const revealed = new Set(select.map((at) => fields[at].property));
  for (const path of select.nested ?? []) {
    path.split('.').forEach((_, at, steps) => revealed.add(steps.slice(0, at + 1).join('.')));
  }
  return revealed;
}

/** A row value in which `change` has replaced the row of each of its objects. */
export function mapRows(
  type: FieldType,
  value: unknown,
  change: (fields: readonly FieldSchema[], row: Row) => Row,
): unknown {
  if (!value) return value;
  if (type.kind === 'array') return (value as Row).map((one) => mapRows(type.of, one, change));
  if (type.kind === 'map') {
    return new Map(
      Array.from(value as Entries, ([key, one]) => [key, mapRows(type.of, one, change)]),
    );
  }
  return type.kind === 'object' ? change(type.fields, value as Row) : value;
}

/** A row in which the hidden fields are unset, at any depth, except those that are `revealed`. */
export function withoutHidden(
  fields: readonly FieldSchema[],
  row: Row,
  revealed?: ReadonlySet<string>,
  prefix = '',
): Row {
  return fields.map((field, at) => {
    if (!holdsHidden(field)) return row[at];
    const path = prefix + field.property;
    if (field.hidden && !revealed?.has(path)) return undefined;
    return mapRows(field.type, row[at], (nested, inner) =>
      withoutHidden(nested, inner, revealed, `${path}.`),
    );
  });
}
