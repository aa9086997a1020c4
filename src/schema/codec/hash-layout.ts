import type { FieldSchema, FieldType } from '../types';
import { malformed } from './corrupt';
import { absentValue, fromJson, nullValue, toJson } from './json';
import { parseJson } from './json-values';
import { textForm } from './scalar-text';
import type { Row, TextForm } from './types';

/** What a null field holds. A string of backslashes and an `N` gains one more backslash. */
const NULL = '\\N';
const LIKE_NULL = /^\\+N$/;
/** What an object's own hash field holds when nothing is stored inside the object. */
const EMPTY = '{}';

/** A field's place in a hash. It and the fields inside it take the slots from `slot` to `end`. */
export interface HashField {
  readonly schema: FieldSchema;
  /** The position in its row. */
  readonly at: number;
  /** The dotted stored name. */
  readonly name: string;
  /** The entity and the dotted property, for errors. */
  readonly path: string;
  readonly slot: number;
  readonly end: number;
  /** Set for all but objects. */
  readonly form: TextForm | undefined;
  readonly children: readonly HashField[];
}

export type HashValues = readonly (string | null | false | undefined)[];

/** Gives each field a slot, by adding its name to `names`. */
export function layOut(
  fields: readonly FieldSchema[],
  entity: string,
  names: string[],
  positions: Iterable<number> = fields.keys(),
  prefix = '',
): HashField[] {
  return Array.from(positions, (at) => {
    const schema = fields[at];
    const { type } = schema;
    const name = prefix + schema.name;
    const path = `${entity}.${schema.property}`;
    const slot = names.push(name) - 1;
    const children =
      type.kind === 'object' ? layOut(type.fields, path, names, undefined, `${name}.`) : [];
    return { schema, at, name, path, slot, end: names.length, form: formOf(type, path), children };
  });
}

function formOf(type: FieldType, path: string): TextForm | undefined {
  if (type.kind === 'object') return undefined;
  if (type.kind !== 'array') return textForm(type);
  return {
    write: (value) => JSON.stringify(toJson(type, value)),
    read: (text) => fromJson(type, parseJson(text) ?? undefined, path),
  };
}

const isLikeNull = (text: string) =>
  text.length > 1 && text.charCodeAt(0) === 92 && LIKE_NULL.test(text);

/** What the field's own slot holds for `value`, if anything. */
export function textOf({ form, children }: HashField, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (value === null) return NULL;
  if (form === undefined) {
    return children.some(({ at }) => (value as Row)[at] !== undefined) ? undefined : EMPTY;
  }
  const text = form.write(value);
  return isLikeNull(text) ? `\\${text}` : text;
}

/** The value that the field's slots hold. */
export function valueOf(field: HashField, values: HashValues): unknown {
  const { form, schema, path } = field;
  const text = values[field.slot];
  if (typeof text !== 'string') {
    if (form !== undefined || !holdsAny(values, field.slot + 1, field.end)) {
      return absentValue(schema, path);
    }
  } else if (form !== undefined && !isLikeNull(text)) {
    return readText(field, form, text);
  } else if (text === NULL) {
    return nullValue(schema, path);
  } else if (form !== undefined) {
    return readText(field, form, text.slice(1));
  } else if (text !== EMPTY) {
    throw malformed(path, 'object');
  }
  return field.children.map((child) => valueOf(child, values));
}

function readText(field: HashField, form: TextForm, text: string): unknown {
  const value = form.read(text);
  if (value === undefined) throw malformed(field.path, field.schema.type.kind);
  return value;
}

export function holdsAny(values: HashValues, from: number, to: number): boolean {
  for (let slot = from; slot < to; slot++) if (typeof values[slot] === 'string') return true;
  return false;
}
