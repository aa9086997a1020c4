import { encodeField, type HashField } from './hash-fields';
import { absentValue } from './json';
import type { Row } from './types';

export interface HashChanges {
  readonly set: string[];
  readonly remove: string[];
}

/**
 * Adds the HSET and HDEL arguments that turn the stored `before` into `after`. A value that equals
 * its fallback may not be stored at all, so `force` writes it even if unchanged: its parent object
 * may need it in order to exist.
 */
export function addChanges(
  field: HashField,
  before: unknown,
  after: unknown,
  changes: HashChanges,
  force = false,
): void {
  if (!force && Object.is(before, after)) return;
  const was = encodeField(field, before);
  const now = encodeField(field, after);
  if (now !== undefined && (force || now !== was)) changes.set.push(field.name, now);
  else if (now === undefined && was !== undefined) changes.remove.push(field.name);
  if (field.form !== undefined || (!force && same(field, before, after))) return;

  // An object with no field known to be stored may exist only as its `{}` marker, so remove that.
  const mayBeMarkerOnly = !field.children.some((child) =>
    isSurelyStored(child, inside(before, child)),
  );
  if (before && mayBeMarkerOnly && was === undefined && now === undefined) {
    changes.remove.push(field.name);
  }
  const staysStored = field.children.some((child) => {
    const value = inside(after, child);
    return (
      isSurelyStored(child, value) ||
      (value !== undefined && !same(child, inside(before, child), value))
    );
  });
  const forceInside = force || !staysStored || isFallback(field, before);
  for (const child of field.children) {
    addChanges(child, inside(before, child), inside(after, child), changes, forceInside);
  }
}

function inside(object: unknown, child: HashField): unknown {
  return (object as Row | null | undefined)?.[child.at];
}

function same(field: HashField, a: unknown, b: unknown): boolean {
  return (
    Object.is(a, b) ||
    (encodeField(field, a) === encodeField(field, b) &&
      field.children.every((child) => same(child, inside(a, child), inside(b, child))))
  );
}

function isFallback(field: HashField, value: unknown): boolean {
  const { schema, path } = field;
  return schema.fallback !== undefined && same(field, value, absentValue(schema, path));
}

function isSurelyStored(field: HashField, value: unknown): boolean {
  return value !== undefined && !isFallback(field, value);
}
