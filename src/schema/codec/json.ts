import { isUtf8 } from 'node:buffer';
import { bytesFromText } from '../field-types/bytes';
import { scalarType } from '../field-types/registry';
import type { EntitySchema, FieldSchema, FieldType, MapType } from '../types';
import { malformed, missing, unexpectedNull, unreadable, unstamped } from './corrupt';
import { isJsonObject, parseJson, type JsonObject } from './json-values';
import { STAMP_NAME, type BlobCodec, type BlobOptions, type Entries, type Row } from './types';

/** The key that carries a protobuf message's unknown bytes through a dump. */
const UNKNOWN_BYTES = '$protobuf';

/** Converts the non-null row values of one type to and from JSON. */
interface JsonForm {
  write(value: unknown): unknown;
  /** Returns `undefined` if `json` is not of the type. Errors inside it are named from `path`. */
  read(json: unknown, path: string): unknown;
}

const forms = new WeakMap<object, JsonForm>();

function jsonForm(type: FieldType): JsonForm {
  // Callers wrap an entity's fields in a new object type for each record, so key on the fields.
  const key = type.kind === 'object' ? type.fields : type;
  let form = forms.get(key);
  if (!form) forms.set(key, (form = compileForm(type)));
  return form;
}

function compileForm(type: FieldType): JsonForm {
  if (type.kind === 'object') {
    const { write, read } = objectForm(type.fields);
    return { write, read: (json, path) => (isJsonObject(json) ? read(json, path) : undefined) };
  }
  if (type.kind === 'array') return arrayForm(type.of);
  if (type.kind === 'map') return mapForm(type);
  const scalar = scalarType(type);
  return { write: scalar.toJson, read: (json) => scalar.fromJson(json, type) };
}

/** A row value in a form that is exact, readable and safe for `JSON.stringify`. */
export function toJson(type: FieldType, value: unknown): unknown {
  return write(jsonForm(type), value);
}

/** The inverse of `toJson`. Errors name the value by `path`. */
export function fromJson(type: FieldType, json: unknown, path = 'value'): unknown {
  return json === null || json === undefined ? json : readOrThrow(jsonForm(type), type, json, path);
}

function write(form: JsonForm, value: unknown): unknown {
  return value === null || value === undefined ? value : form.write(value);
}

function readOrThrow(form: JsonForm, type: FieldType, json: unknown, path: string): unknown {
  const value = form.read(json, path);
  if (value === undefined) throw malformed(path, type.kind);
  return value;
}

/** What a field reads as in a record that was stored without it. */
export function absentValue(field: FieldSchema, path: string): unknown {
  if (field.optional) return undefined;
  if (field.fallback !== undefined) return fromJson(field.type, field.fallback, path);
  if (field.undeclared) return undefined;
  throw missing(path);
}

/** What a field reads as in a record that holds null for it. */
export function nullValue(field: FieldSchema, path: string): null {
  if (field.nullable || field.undeclared) return null;
  throw unexpectedNull(path);
}

/** A record as one JSON text, with the stamp first. */
export function jsonCodec(schema: EntitySchema, { stamped = true }: BlobOptions = {}): BlobCodec {
  const { name } = schema;
  const form = objectForm(schema.fields);
  const head = `{"${STAMP_NAME}":`;
  const opening = `${head}"`;
  return {
    stampOffset: opening.length,
    header: Buffer.from(opening),
    encode(row, stamp) {
      const text = JSON.stringify(form.write(row));
      if (stamp === '') return Buffer.from(text);
      return Buffer.from(
        head + JSON.stringify(stamp) + (text === '{}' ? '}' : `,${text.slice(1)}`),
      );
    },
    decode(blob) {
      const text = blob.toString();
      const json = parseJson(text);
      if (!isJsonObject(json) || (text.includes('\ufffd') && !isUtf8(blob))) {
        throw unreadable(name, 'JSON');
      }
      const stamp = typeof json[STAMP_NAME] === 'string' ? json[STAMP_NAME] : '';
      if (stamped && stamp === '') throw unstamped(name);
      // Guards read the stamp at a fixed offset, so every write to such a record would fail.
      if (stamped && !text.startsWith(opening))
        throw unreadable(name, 'JSON that starts with its stamp');
      return { row: form.read(json, name, stamp ? STAMP_NAME : undefined), stamp };
    },
  };
}

/** Sets a key, even `__proto__`, which an assignment would take as the prototype. */
function put(json: JsonObject, key: string, value: unknown): void {
  if (key !== '__proto__') json[key] = value;
  else Object.defineProperty(json, key, { value, enumerable: true, configurable: true });
}

function arrayForm(of: FieldType): JsonForm {
  const form = jsonForm(of);
  return {
    write: (values: unknown[]) => values.map((element) => write(form, element)),
    read(json, path) {
      if (!Array.isArray(json)) return undefined;
      const elementPath = `${path}[]`;
      return json.map((element) => readOrThrow(form, of, element, elementPath));
    },
  };
}

/** An object; or a list of pairs for a `Map` whose order an object would lose, as with keys 2 and 1. */
function mapForm({ of, record }: MapType): JsonForm {
  const form = jsonForm(of);
  const isPair = (one: unknown) =>
    Array.isArray(one) && one.length === 2 && typeof one[0] === 'string';
  return {
    write(entries: Entries) {
      const pairs = Array.from(entries, ([key, value]) => [key, form.write(value)] as const);
      const json = Object.fromEntries(pairs);
      return record || Object.keys(json).every((key, at) => key === pairs[at][0]) ? json : pairs;
    },
    read(json, path) {
      const pairs = isJsonObject(json) ? Object.entries(json) : json;
      if (!Array.isArray(pairs) || !pairs.every(isPair)) return undefined;
      const entryPath = `${path}[]`;
      const entries = new Map<string, unknown>();
      for (const [key, value] of pairs as [string, unknown][])
        entries.set(key, readOrThrow(form, of, value, entryPath));
      return entries;
    },
  };
}

function objectForm(fields: readonly FieldSchema[]) {
  const fieldForms = fields.map(({ type }) => jsonForm(type));
  return {
    write: (row: Row): JsonObject => {
      const json: JsonObject = {};
      for (let at = 0; at < fields.length; at++) {
        if (row[at] !== undefined) put(json, fields[at].name, write(fieldForms[at], row[at]));
      }
      if (row.unknown instanceof Map) {
        for (const [key, value] of row.unknown as Map<string, unknown>) put(json, key, value);
      } else if (Buffer.isBuffer(row.unknown)) {
        json[UNKNOWN_BYTES] = row.unknown.toString('base64');
      }
      return json;
    },
    /** `stampKey` is a key of `json` that is not a field and is not kept as an unknown one. */
    read: (json: JsonObject, path: string, stampKey?: string): Row => {
      const row: Row = [];
      let known = stampKey === undefined ? 0 : 1;
      for (let at = 0; at < fields.length; at++) {
        const field = fields[at];
        const fieldPath = `${path}.${field.property}`;
        const value = Object.hasOwn(json, field.name) ? json[field.name] : undefined;
        if (value === undefined) row.push(absentValue(field, fieldPath));
        else if (value === null) row.push(nullValue(field, fieldPath));
        else row.push(readOrThrow(fieldForms[at], field.type, value, fieldPath));
        if (value !== undefined) known++;
      }
      if (Object.keys(json).length > known) keepUnknown(row, fields, json, stampKey);
      return row;
    },
  };
}

/** Keeps the keys that the schema does not know in `row.unknown`, to be written back. */
function keepUnknown(
  row: Row,
  fields: readonly FieldSchema[],
  json: JsonObject,
  stampKey?: string,
) {
  const unknown = new Map(Object.entries(json));
  for (const field of fields) unknown.delete(field.name);
  if (stampKey !== undefined) unknown.delete(stampKey);
  if (unknown.size === 0) return;
  const bytes = unknown.size === 1 && unknown.get(UNKNOWN_BYTES);
  row.unknown = (typeof bytes === 'string' && bytesFromText(bytes)) || unknown;
}
