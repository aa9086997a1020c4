import type { EntitySchema, FieldSchema } from './types';

/** The fields of an entity's primary key, in the order by which its ids sort. */
export function keyFieldsOf({ fields }: Pick<EntitySchema, 'fields'>): FieldSchema[] {
  return fields
    .filter(({ role }) => role === 'id')
    .sort((a, b) => (a.keyPosition ?? 0) - (b.keyPosition ?? 0));
}

/** Whether a field comes first in a composite key, so that the id index is also an index on it. */
export function leadsCompositeKey({ role, keyPosition }: FieldSchema): boolean {
  return role === 'id' && keyPosition === 0;
}

/** Numbers the fields of a composite key in the order of their declaration. */
export function withKeyPositions(fields: readonly FieldSchema[]): readonly FieldSchema[] {
  const key = keyFieldsOf({ fields });
  if (key.length < 2) return fields;
  return fields.map((field) =>
    key.includes(field) ? { ...field, keyPosition: key.indexOf(field) } : field,
  );
}
