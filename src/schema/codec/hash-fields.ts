import { isLeaf } from '../paths';
import type { FieldSchema, FieldType } from '../types';
import { malformed } from './corrupt';
import { absentValue, fromJson, nullValue, toJson } from './json';
import { parseJson } from './json-values';
import { textForm } from './scalar-text';
import type { Row, TextForm } from './types';

/** The marker for null. A string that looks like it is escaped with one more backslash. */
const NULL = '\\N';
const LOOKS_LIKE_NULL = /^\\+N$/;
/** The marker for an object with no stored fields, kept under the object's own name. */
const EMPTY = '{}';

/** A field as a hash stores it. It and its nested fields take `offset` to `end` in an HMGET reply. */
export interface HashField {
  readonly schema: FieldSchema;
  /** The position in its row. */
  readonly at: number;
  /** The dotted stored name. */
  readonly name: string;
  /** The entity and the dotted property, for errors. */
  readonly path: string;
  readonly offset: number;
  readonly end: number;
  /** Set for all but objects. */
  readonly form: TextForm | undefined;
  readonly children: readonly HashField[];
}

export type HashValues = readonly (string | null | false | undefined)[];

/** Describes each field, and appends its hash field name to `names`, the arguments of HMGET. */
export function hashFields(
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
    const offset = names.push(name) - 1;
    const children =
      type.kind === 'object' ? hashFields(type.fields, path, names, undefined, `${name}.`) : [];
    return {
      schema,
      at,
      name,
      path,
      offset,
      end: names.length,
      form: formOf(type, path),
      children,
    };
  });
}

function formOf(type: FieldType, path: string): TextForm | undefined {
  if (type.kind === 'object') return undefined;
  if (isLeaf(type)) return textForm(type);
  return {
    write: (value) => JSON.stringify(toJson(type, value)),
    read: (text) => fromJson(type, parseJson(text) ?? undefined, path),
  };
}

const looksLikeNull = (text: string) =>
  text.length > 1 && text.charCodeAt(0) === 92 && LOOKS_LIKE_NULL.test(text);

/** The text to store under the field's own name, if any. */
export function encodeField({ form, children }: HashField, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (value === null) return NULL;
  if (form === undefined) {
    return children.some(({ at }) => (value as Row)[at] !== undefined) ? undefined : EMPTY;
  }
  const text = form.write(value);
  return looksLikeNull(text) ? `\\${text}` : text;
}

/** Reads a field, with its nested fields, from an HMGET reply. */
export function decodeField(field: HashField, values: HashValues): unknown {
  const { form, schema, path } = field;
  const text = values[field.offset];
  if (typeof text !== 'string') {
    if (form !== undefined || !hasAnyValue(values, field.offset + 1, field.end)) {
      return absentValue(schema, path);
    }
  } else if (form !== undefined && !looksLikeNull(text)) {
    return readText(field, form, text);
  } else if (text === NULL) {
    return nullValue(schema, path);
  } else if (form !== undefined) {
    return readText(field, form, text.slice(1));
  } else if (text !== EMPTY) {
    throw malformed(path, 'object');
  }
  return field.children.map((child) => decodeField(child, values));
}

function readText(field: HashField, form: TextForm, text: string): unknown {
  const value = form.read(text);
  if (value === undefined) throw malformed(field.path, field.schema.type.kind);
  return value;
}

export function hasAnyValue(values: HashValues, from: number, to: number): boolean {
  for (let offset = from; offset < to; offset++)
    if (typeof values[offset] === 'string') return true;
  return false;
}
