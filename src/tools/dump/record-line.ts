/// <reference lib="es2024.string" />
import { CorruptRecordError, ValidationError } from '../../common/errors';
import type { CompiledSchema } from '../../records/compiled-schema';
import { HashFormat } from '../../records/formats/hash-format';
import { dateFromText } from '../../schema/codec/date-text';
import { fromJson } from '../../schema/codec/json';
import { bytesFromText } from '../../schema/codec/scalar-text';
import { STAMP_NAME, type Row } from '../../schema/codec/types';
import { resolvePath } from '../../schema/paths';
import type { EntitySchema, FieldType } from '../../schema/types';
import type { ExternalRecord } from '../put-record';
import type { RawJson } from './format';

const MEMBERS = ['of', 'record', 'expires', 'extra'];

function refuse(reason: string): never {
  throw new ValidationError(reason);
}

function refuseUnknownField({ name }: EntitySchema): never {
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
  if (row.unknown !== undefined && !kept) refuseUnknownField(schema);
  type.fields.forEach((field, at) => assertStorable(schema, field.type, row[at], inJson));
}

function extraOf({ schema, format }: CompiledSchema, extra: unknown): (string | Buffer)[] {
  const damaged = () => refuse('Its `extra` is damaged.');
  if (!Array.isArray(extra) || extra.length % 2 === 1) return damaged();
  if (!(format instanceof HashFormat)) refuseUnknownField(schema);
  return (extra as (RawJson | null)[]).map((raw, at) => {
    if (typeof raw !== 'string') {
      return (typeof raw?.base64 === 'string' && bytesFromText(raw.base64)) || damaged();
    }
    const declared =
      at % 2 === 0 && (raw === STAMP_NAME || resolvePath(schema.fields, raw, 'name'));
    return declared ? refuse(`Its extra field ${raw} is one of ${schema.name}'s own.`) : raw;
  });
}

function rowOf({ schema, format }: CompiledSchema, record: unknown): Row {
  const type = { kind: 'object', fields: schema.fields } as const;
  try {
    const row = fromJson(type, record, schema.name) ?? refuse('It holds no record.');
    assertStorable(schema, type, row, !(format instanceof HashFormat));
    return row as Row;
  } catch (error) {
    if (error instanceof RangeError) refuse('It nests too deeply.');
    if (!(error instanceof CorruptRecordError)) throw error;
    // The codec's advice, after the `;`, is about records in Redis, so it is cut off.
    return refuse(`${error.message.replace(/^The stored /, 'The ').split(';', 1)[0]}.`);
  }
}

/** The record that a line holds. It throws a `ValidationError` if the line is damaged. */
export function parseRecordLine(
  compiled: CompiledSchema,
  line: Record<string, unknown>,
): ExternalRecord {
  for (const member in line) {
    if (!MEMBERS.includes(member)) refuse(`It has the unknown member ${member.slice(0, 40)}.`);
  }
  const row = rowOf(compiled, line.record);
  const deadline =
    line.expires === undefined
      ? null
      : (dateFromText(typeof line.expires === 'string' ? line.expires : '') ??
        refuse('Its `expires` is not a date.'));
  const extra = line.extra === undefined ? undefined : extraOf(compiled, line.extra);
  return { id: compiled.idText(row[compiled.at.id]), row, deadline, extra };
}
