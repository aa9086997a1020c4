import { textOf, type HashField } from './hash-layout';
import { absentValue } from './json';
import type { Row } from './types';

export interface HashChanges {
  readonly set: string[];
  readonly remove: string[];
}

/**
 * Adds what turns the stored `before` into `after`. A value that equals its fallback may not be
 * stored at all, so `force` writes an unchanged one where the object around it depends on that.
 */
export function addChanges(
  field: HashField,
  before: unknown,
  after: unknown,
  changes: HashChanges,
  force = false,
): void {
  if (!force && Object.is(before, after)) return;
  const was = textOf(field, before);
  const now = textOf(field, after);
  if (now !== undefined && (force || now !== was)) changes.set.push(field.name, now);
  else if (now === undefined && was !== undefined) changes.remove.push(field.name);
  if (field.form !== undefined || (!force && same(field, before, after))) return;

  // With no field surely stored inside it, an object may be there by its empty mark alone.
  const mayBeBare = !field.children.some((child) => isSurelyStored(child, inside(before, child)));
  if (before && mayBeBare && was === undefined && now === undefined) {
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
    (textOf(field, a) === textOf(field, b) &&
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
