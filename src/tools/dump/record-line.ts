/// <reference lib="es2024.string" />
import { CorruptRecordError, ValidationError } from '../../common/errors';
import { exceedsBytes } from '../../common/values';
import type { CompiledSchema } from '../../records/compiled-schema';
import { fromJson } from '../../schema/codec/json';
import { STAMP_NAME, type Entries, type Row } from '../../schema/codec/types';
import { resolvePath } from '../../schema/paths';
import type { EntitySchema, FieldType } from '../../schema/types';
import { membersOf } from '../../schema/unions';
import type { ExternalRecord } from '../put-record';
import { assertMembers, deadlineFromJson, rawFromJson } from './raw-json';

const MEMBERS = ['of', 'record', 'expires', 'extra'];

function refuse(reason: string): never {
  throw new ValidationError(reason);
}

function refuseUnknownField({ name }: EntitySchema): never {
  refuse(`It holds a field that the schema of ${name} lacks and its storage format cannot keep.`);
}

/** Refuses a value that would not be stored as it is. */
function assertStorable(
  compiled: CompiledSchema,
  type: FieldType,
  value: unknown,
  inArray = false,
): void {
  if (value === undefined || value === null) return;
  if (typeof value === 'string' && !value.isWellFormed()) refuse('It holds a lone surrogate.');
  if (type.kind === 'array') {
    for (const one of value as unknown[]) assertStorable(compiled, type.of, one, true);
  }
  if (type.kind === 'map') {
    for (const [key, one] of value as Entries) {
      assertStorable(compiled, { kind: 'string' }, key);
      assertStorable(compiled, type.of, one, true);
    }
  }
  if (type.kind !== 'object') return;
  const { schema, format } = compiled;
  const row = value as Row;
  if (type.union && membersOf(type, row).length !== 1)
    refuse('It holds a oneOf without exactly one member.');
  // A hash holds an array or a map as JSON, which keeps unknown keys.
  const kept = format.preservesUnknown(row.unknown) || (inArray && format.hashFields);
  if (row.unknown !== undefined && !kept) refuseUnknownField(schema);
  type.fields.forEach((field, at) => assertStorable(compiled, field.type, row[at], inArray));
}

function extraOf({ schema, format }: CompiledSchema, extra: unknown): (string | Buffer)[] {
  const damaged = () => refuse('Its `extra` is damaged.');
  if (!Array.isArray(extra) || extra.length % 2 === 1) return damaged();
  if (!format.hashFields) refuseUnknownField(schema);
  return extra.map((json, at) => {
    const raw = rawFromJson(json) ?? damaged();
    if (typeof raw !== 'string') return raw;
    const declared =
      at % 2 === 0 && (raw === STAMP_NAME || resolvePath(schema.fields, raw, 'name'));
    return declared ? refuse(`Its extra field ${raw} is one of ${schema.name}'s own.`) : raw;
  });
}

function rowOf(compiled: CompiledSchema, record: unknown): Row {
  const { schema } = compiled;
  const type = { kind: 'object', fields: schema.fields } as const;
  try {
    const row = fromJson(type, record, schema.name) ?? refuse('It holds no record.');
    assertStorable(compiled, type, row);
    return row as Row;
  } catch (error) {
    if (error instanceof RangeError) refuse('It nests too deeply.');
    if (!(error instanceof CorruptRecordError)) throw error;
    // The codec's advice, after the `;`, is about records in Redis, so it is cut off.
    return refuse(`${error.message.replace(/^The stored /, 'The ').split(';', 1)[0]}.`);
  }
}

function checkedTenant(compiled: CompiledSchema, row: Row): string | undefined {
  const { schema, at, policy } = compiled;
  if (!compiled.tenantType) return undefined;
  const { name } = schema.fields[at.partitionKey];
  if ((row[at.partitionKey] ?? '') === '') refuse(`It has no tenant: its ${name} is missing.`);
  const tenant = compiled.tenantOfRow(row)!;
  if (!exceedsBytes(tenant, policy.maxKeyBytes)) return tenant;
  return refuse(`Its ${name} is over ${policy.maxKeyBytes} bytes, too long for a tenant.`);
}

/** The record that a line holds. It throws a `ValidationError` if the line is damaged. */
export function parseRecordLine(
  compiled: CompiledSchema,
  line: Record<string, unknown>,
): ExternalRecord {
  assertMembers(line, MEMBERS);
  const row = rowOf(compiled, line.record);
  const deadline = deadlineFromJson(line.expires);
  const extra = line.extra === undefined ? undefined : extraOf(compiled, line.extra);
  const id = compiled.idIn(checkedTenant(compiled, row), compiled.idTextOfRow(row));
  return { id, row, deadline, extra };
}
