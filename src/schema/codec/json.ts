import { isUtf8 } from 'node:buffer';
import type { EntitySchema, FieldSchema, FieldType } from '../types';
import { malformed, missing, unexpectedNull, unreadable, unstamped } from './corrupt';
import { dateFromText, dateToText } from './date-text';
import {
  bigintFromText,
  bytesFromText,
  fitsEnum,
  jsonFromText,
  numberFromText,
  numberToText,
  parseJson,
} from './scalar-text';
import { STAMP_NAME, type BlobCodec, type BlobOptions, type Row } from './types';

type JsonObject = Record<string, unknown>;

/** The only key of an object that holds JSON text which could not stand for itself. */
const VERBATIM = '$json';
/** The key that carries a protobuf message's unknown bytes through a dump. */
const UNKNOWN_BYTES = '$protobuf';

/** A row value in a form that is exact, readable and safe for `JSON.stringify`. */
export function toJson(type: FieldType, value: unknown): unknown {
  if (value === null || value === undefined) return value;
  switch (type.kind) {
    case 'string':
    case 'boolean':
      return value;
    case 'int':
    case 'number':
      return isJsonNumber(value) ? value : numberToText(value as number);
    case 'enum':
      return typeof value === 'string' || isJsonNumber(value)
        ? value
        : { number: numberToText(value as number) };
    case 'bigint':
      return (value as bigint).toString();
    case 'date':
      return dateToText(value as number);
    case 'bytes':
      return (value as Buffer).toString('base64');
    case 'json': {
      const json: unknown = JSON.parse(value as string);
      const plain = json !== null && !isVerbatim(json) && JSON.stringify(json) === value;
      return plain ? json : { [VERBATIM]: value };
    }
    case 'array':
      return (value as unknown[]).map((element) => toJson(type.of, element));
    case 'object':
      return objectToJson(type.fields, value as Row);
  }
}

/** The row value that `toJson` gave `json` for. Errors name the value by `path`. */
export function fromJson(type: FieldType, json: unknown, path = 'value'): unknown {
  return json === null || json === undefined ? json : checked(type, json, path);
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
  const { name, fields } = schema;
  const head = `{"${STAMP_NAME}":`;
  const opening = `${head}"`;
  return {
    stampOffset: opening.length,
    encode(row, stamp) {
      const text = JSON.stringify(objectToJson(fields, row));
      if (stamp === '') return Buffer.from(text);
      return Buffer.from(
        head + JSON.stringify(stamp) + (text === '{}' ? '}' : `,${text.slice(1)}`),
      );
    },
    decode(blob) {
      const text = blob.toString();
      const json = parseJson(text);
      if (!isObject(json) || (text.includes('\ufffd') && !isUtf8(blob))) {
        throw unreadable(name, 'JSON');
      }
      const stamp = typeof json[STAMP_NAME] === 'string' ? json[STAMP_NAME] : '';
      if (stamped && stamp === '') throw unstamped(name);
      // Guards read the stamp at its offset, so no write could pass one that stands elsewhere.
      if (stamped && !text.startsWith(opening))
        throw unreadable(name, 'JSON that starts with its stamp');
      return { row: objectFromJson(fields, json, name, stamp ? STAMP_NAME : undefined), stamp };
    },
  };
}

function isJsonNumber(value: unknown): boolean {
  return Number.isFinite(value) && !Object.is(value, -0);
}

function isObject(json: unknown): json is JsonObject {
  return typeof json === 'object' && json !== null && !Array.isArray(json);
}

function isVerbatim(json: unknown): json is JsonObject {
  return isObject(json) && Object.hasOwn(json, VERBATIM) && Object.keys(json).length === 1;
}

function put(json: JsonObject, key: string, value: unknown): void {
  if (key !== '__proto__') json[key] = value;
  else Object.defineProperty(json, key, { value, enumerable: true, configurable: true });
}

function objectToJson(fields: readonly FieldSchema[], row: Row): JsonObject {
  const json: JsonObject = {};
  for (let at = 0; at < fields.length; at++) {
    if (row[at] !== undefined) put(json, fields[at].name, toJson(fields[at].type, row[at]));
  }
  if (row.unknown instanceof Map) {
    for (const [key, value] of row.unknown as Map<string, unknown>) put(json, key, value);
  } else if (Buffer.isBuffer(row.unknown)) {
    json[UNKNOWN_BYTES] = row.unknown.toString('base64');
  }
  return json;
}

function objectFromJson(
  fields: readonly FieldSchema[],
  json: JsonObject,
  path: string,
  skip?: string,
): Row {
  const row: Row = [];
  let known = skip === undefined ? 0 : 1;
  for (const field of fields) {
    const at = `${path}.${field.property}`;
    const value = Object.hasOwn(json, field.name) ? json[field.name] : undefined;
    if (value === undefined) {
      row.push(absentValue(field, at));
    } else {
      row.push(value === null ? nullValue(field, at) : checked(field.type, value, at));
      known++;
    }
  }
  if (Object.keys(json).length > known) {
    const unknown = new Map(Object.entries(json));
    for (const field of fields) unknown.delete(field.name);
    if (skip !== undefined) unknown.delete(skip);
    const bytes = unknown.size === 1 && unknown.get(UNKNOWN_BYTES);
    if (unknown.size > 0)
      row.unknown = (typeof bytes === 'string' && bytesFromText(bytes)) || unknown;
  }
  return row;
}

function checked(type: FieldType, json: unknown, path: string): unknown {
  const value = read(type, json, path);
  if (value === undefined) throw malformed(path, type.kind);
  return value;
}

/** The row value, or `undefined` if `json` is not of the type. */
function read(type: FieldType, json: unknown, path: string): unknown {
  const isText = typeof json === 'string';
  switch (type.kind) {
    case 'string':
      return isText ? json : undefined;
    case 'boolean':
      return typeof json === 'boolean' ? json : undefined;
    case 'int':
      return json === '-0' ? -0 : Number.isSafeInteger(json) ? json : undefined;
    case 'number':
      return typeof json === 'number' ? json : specialNumber(json);
    case 'enum': {
      const value = isObject(json) ? specialNumber(json.number) : json;
      return fitsEnum(type.values, value) ? value : undefined;
    }
    case 'bigint':
      return isText ? bigintFromText(json) : undefined;
    case 'date':
      return isText ? dateFromText(json) : undefined;
    case 'bytes':
      return isText ? bytesFromText(json) : undefined;
    case 'json': {
      if (!isVerbatim(json)) return JSON.stringify(json);
      return typeof json[VERBATIM] === 'string' ? jsonFromText(json[VERBATIM]) : undefined;
    }
    case 'array': {
      if (!Array.isArray(json)) return undefined;
      const each = `${path}[]`;
      return json.map((element) => checked(type.of, element, each));
    }
    case 'object':
      return isObject(json) ? objectFromJson(type.fields, json, path) : undefined;
  }
}

/** A number that JSON has no literal for. */
function specialNumber(json: unknown): number | undefined {
  const value = typeof json === 'string' ? numberFromText(json) : undefined;
  return isJsonNumber(value) ? undefined : value;
}
