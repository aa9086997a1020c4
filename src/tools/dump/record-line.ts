/// <reference lib="es2024.string" />
import { CorruptRecordError, ValidationError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import { dateFromText } from '../../schema/codec/date-text';
import { fromJson } from '../../schema/codec/json';
import { bytesFromText } from '../../schema/codec/scalar-text';
import { STAMP_NAME, type Row } from '../../schema/codec/types';
import { resolvePath } from '../../schema/paths';
import type { EntitySchema, FieldType } from '../../schema/types';
import type { Placement } from '../import/placement';
import type { RawJson } from './format';

const MEMBERS = ['of', 'record', 'expires', 'extra'];

function refuse(reason: string): never {
  throw new ValidationError(reason);
}

function lostUnknown({ name }: EntitySchema): never {
  refuse(`It holds a field that the schema of ${name} lacks and its storage format cannot keep.`);
}

/** Refuses what would not be stored as it is. JSON, unlike hash fields, keeps unknown keys. */
function assertStorable(
  schema: EntitySchema,
  type: FieldType,
  value: unknown,
  inJson: boolean,
): void {
  if (value === undefined || value === null) return;
  if (typeof value === 'string' && !value.isWellFormed()) refuse('It holds a lone surrogate.');
  if (type.kind === 'array') {
    for (const one of value as unknown[]) assertStorable(schema, type.of, one, true);
  }
  if (type.kind !== 'object') return;
  const row = value as Row;
  const kept = schema.storage === 'protobuf' ? Buffer.isBuffer(row.unknown) : inJson;
  if (row.unknown !== undefined && !kept) lostUnknown(schema);
  type.fields.forEach((field, at) => assertStorable(schema, field.type, row[at], inJson));
}

function extraOf(schema: EntitySchema, extra: unknown): (string | Buffer)[] {
  const damaged = () => refuse('Its `extra` is damaged.');
  if (!Array.isArray(extra) || extra.length % 2 === 1) return damaged();
  if (schema.storage !== 'hash' || schema.buckets) lostUnknown(schema);
  return (extra as (RawJson | null)[]).map((raw, at) => {
    if (typeof raw !== 'string') {
      return (typeof raw?.base64 === 'string' && bytesFromText(raw.base64)) || damaged();
    }
    const declared =
      at % 2 === 0 && (raw === STAMP_NAME || resolvePath(schema.fields, raw, 'name'));
    return declared ? refuse(`Its extra field ${raw} is one of ${schema.name}'s own.`) : raw;
  });
}

function rowOf({ schema }: Layout, record: unknown): Row {
  const type = { kind: 'object', fields: schema.fields } as const;
  try {
    const row = fromJson(type, record, schema.name) ?? refuse('It holds no record.');
    assertStorable(schema, type, row, Boolean(schema.buckets));
    return row as Row;
  } catch (error) {
    if (error instanceof RangeError) refuse('It nests too deeply.');
    if (!(error instanceof CorruptRecordError)) throw error;
    // The codec's advice is for records in Redis.
    return refuse(`${error.message.replace(/^The stored /, 'The ').split(';', 1)[0]}.`);
  }
}

/** What a record's line says to store. A damaged one is a `ValidationError`. */
export function placementOf(layout: Layout, line: Record<string, unknown>): Placement {
  for (const member in line) {
    if (!MEMBERS.includes(member)) refuse(`It has the unknown member ${member.slice(0, 40)}.`);
  }
  const row = rowOf(layout, line.record);
  const expires =
    line.expires === undefined
      ? null
      : (dateFromText(typeof line.expires === 'string' ? line.expires : '') ??
        refuse('Its `expires` is not a date.'));
  const extra = line.extra === undefined ? undefined : extraOf(layout.schema, line.extra);
  return { id: layout.idText(row[layout.at.id]), row, expires, extra };
}
