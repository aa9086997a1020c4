/** Views of a schema's fields, at every depth. */
import { MARKS_TAG } from './codec/types';
import { elementType, nestedFields, withElement } from './paths';
import type { FieldSchema } from './types';

type Fields = readonly FieldSchema[];

/** A field with those of its object, or of its elements, replaced. */
function withNested(field: FieldSchema, change: (fields: Fields) => Fields): FieldSchema {
  const element = elementType(field.type);
  if (element.kind !== 'object') return field;
  return {
    ...field,
    type: withElement(field.type, { kind: 'object', fields: change(element.fields) }),
  };
}

/**
 * Fields with none hidden. One that `like` has too takes its property from there, and one whose
 * property another has taken goes by its stored name.
 */
export function shownFields(fields: Fields, like: Fields = []): FieldSchema[] {
  const taken = new Set(like.map(({ property }) => property));
  return fields.map(({ undeclared, ...field }) => {
    const twin = like.find(({ name }) => name === field.name);
    let { property } = twin ?? field;
    if (!twin && undeclared && taken.has(property)) property = field.name;
    while (!twin && taken.has(property)) property += '_';
    taken.add(property);
    const inner = twin && nestedFields(twin.type);
    return withNested({ ...field, property }, (nested) => shownFields(nested, inner));
  });
}

export function declaredFields(fields: Fields): FieldSchema[] {
  return fields
    .filter((field) => !field.undeclared)
    .map((field) => withNested(field, declaredFields));
}

/** The dotted stored names of the fields that the class lacks. */
export function undeclaredNames(fields: Fields): string[] {
  return fields.flatMap(({ name, type, undeclared }) =>
    undeclared ? name : undeclaredNames(nestedFields(type)).map((inner) => `${name}.${inner}`),
  );
}

export function withoutBounds(fields: Fields): FieldSchema[] {
  return fields.map((field) =>
    withNested({ ...field, min: undefined, max: undefined }, withoutBounds),
  );
}

/**
 * Moves the fields that the class lacks out of its way: they give up a role or a protobuf number that
 * it uses, and are no longer required. `numbered` says whether the stored numbers mean anything.
 */
export function makeWay(fields: Fields, protobuf: boolean, numbered: boolean): FieldSchema[] {
  const roles = new Set<unknown>();
  const tags = new Set(fields.map(({ tag }) => tag));
  const used = new Set<number | undefined>([undefined]);
  return fields.map((field) => {
    let { tag, role, optional } = field;
    if (protobuf && (used.has(tag) || (field.undeclared && !numbered))) {
      // Numbers from the top are the least likely to be wanted later.
      for (tag = MARKS_TAG - 1; tags.has(tag);) tag--;
      tags.add(tag);
    }
    if (field.undeclared && roles.has(role)) role = undefined;
    if (field.undeclared && !role && field.fallback === undefined) optional = true;
    used.add(tag);
    roles.add(role);
    return withNested({ ...field, tag, role, optional }, (nested) =>
      makeWay(nested, protobuf, numbered),
    );
  });
}
