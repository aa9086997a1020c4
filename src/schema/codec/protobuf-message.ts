import { Reader, Writer } from 'protobufjs/minimal';
import { SchemaError, ValidationError } from '../../common/errors';
import { scalarType } from '../field-types/registry';
import type { RejectValue } from '../field-types/scalar-type';
import type { FieldSchema, FieldType, LeafType } from '../types';
import { malformed } from './corrupt';
import { absentValue, nullValue } from './json';
import { DELIMITED, VARINT } from './protobuf-integers';
import { enterDelimited, textCodec } from './protobuf-values';
import { MARKS_TAG, STAMP_TAG, type Row, type ValueCodec, type Wire } from './types';
import { wireOf } from './wire';

/** A mark records an empty array or a null: it is twice the field's number, plus one of these. */
const EMPTY = 0;
const NULL = 1;

interface MessageField {
  readonly schema: FieldSchema;
  readonly at: number;
  readonly tag: number;
  readonly path: string;
  readonly wire: Wire;
  readonly repeated: boolean;
  /** For the value, or for each element if `repeated`. */
  readonly codec: ValueCodec;
  /** The message of the objects that it holds, if any. */
  readonly message: MessageSchema | undefined;
}

/** The compiled protobuf message of a record or of a nested object. */
export interface MessageSchema {
  readonly fields: readonly MessageField[];
  readonly byTag: readonly (MessageField | undefined)[];
  readonly blank: Row;
}

export const keyOf = (tag: number, wireType: number) => ((tag << 3) | wireType) >>> 0;

export function messageOf(schemas: readonly FieldSchema[], owner: string): MessageSchema {
  const byTag: MessageField[] = [];
  const fields = schemas.map((schema, at) => {
    const { tag, type } = schema;
    const path = `${owner}.${schema.property}`;
    if (tag === undefined || tag in byTag || tag === MARKS_TAG || tag === STAMP_TAG) {
      throw new SchemaError(`${path} has no protobuf field number of its own; give it a \`tag\`.`);
    }
    const wire = wireOf(schema);
    const repeated = type.kind === 'array';
    const plain = codecOf(repeated ? type.of : type, wire, path);
    const codec = schema.hidden ? hidingValues(plain) : plain;
    const { message } = codec;
    return (byTag[tag] = { schema, at, tag, path, wire, repeated, codec, message });
  });
  return { fields, byTag, blank: Array.from(schemas, () => undefined) };
}

type NestingCodec = ValueCodec & { readonly message?: MessageSchema };

function codecOf(type: FieldType, wire: Wire, path: string): NestingCodec {
  if (type.kind === 'array') return listCodec(codecOf(type.of, wire, path), wire, path);
  if (type.kind !== 'object') return leafCodec(type, wire, path);
  const message = messageOf(type.fields, path);
  return {
    wireType: DELIMITED,
    message,
    write(writer, row: Row) {
      writeFields(message, writer.fork(), row);
      writer.ldelim();
    },
    read: (reader) => readNested(message, reader, message.blank.slice()),
  };
}

/** A codec whose errors do not hold the value that it refused. */
function hidingValues(codec: NestingCodec): NestingCodec {
  return {
    ...codec,
    write(writer, value) {
      try {
        return codec.write(writer, value);
      } catch (error) {
        if (error instanceof ValidationError) Reflect.deleteProperty(error, 'value');
        throw error;
      }
    },
  };
}

/** `path` is the entity and the dotted property. */
function leafCodec(type: LeafType, wire: Wire, path: string): ValueCodec {
  const reject: RejectValue = (value) => {
    const dot = path.indexOf('.');
    throw new ValidationError(
      `${path} cannot be kept exactly as a protobuf ${wire.type}; use a value that fits, or a wider type in a .proto file.`,
      { entity: path.slice(0, dot), field: path.slice(dot + 1), value },
    );
  };
  const scalar = scalarType(type);
  if (wire.numbers || scalar.protobufTypes.includes(wire.type)) {
    const codec = scalar.protobuf?.(wire, reject, type);
    if (codec) return codec;
    if (wire.type === 'string') return textCodec(scalar.text(type));
  }
  throw new SchemaError(`${path} has the unknown protobuf type ${wire.type}.`);
}

/** An array inside an array is a message with its elements in field 1. */
function listCodec(element: NestingCodec, wire: Wire, path: string): NestingCodec {
  return {
    wireType: DELIMITED,
    message: element.message,
    write(writer, values: unknown[]) {
      writeRepeated(writer.fork(), 1, element, wire, values);
      writer.ldelim();
    },
    read(reader) {
      const outer = enterDelimited(reader);
      const values: unknown[] = [];
      while (reader.pos < reader.len) {
        const key = reader.tag();
        if (key >>> 3 !== 1) return undefined;
        readRepeated(reader, key & 7, element, values, path);
      }
      reader.len = outer;
      return values;
    },
  };
}

export function writeFields(message: MessageSchema, writer: Writer, row: Row): void {
  let marks: number[] | undefined;
  for (const { at, tag, codec, repeated, wire } of message.fields) {
    const value = row[at];
    if (value === undefined) continue;
    if (value === null) (marks ??= []).push(tag * 2 + NULL);
    else if (!repeated) codec.write(writer.uint32(keyOf(tag, codec.wireType)), value);
    else if ((value as unknown[]).length === 0) (marks ??= []).push(tag * 2 + EMPTY);
    else writeRepeated(writer, tag, codec, wire, value as unknown[]);
  }
  if (marks) writeMarks(writer, marks);
  if (row.unknown instanceof Uint8Array) writer.raw(row.unknown);
}

function writeMarks(writer: Writer, marks: number[]): Writer {
  return writer.uint32(keyOf(MARKS_TAG, DELIMITED)).uint32s(marks);
}

function writeRepeated(
  writer: Writer,
  tag: number,
  codec: ValueCodec,
  wire: Wire,
  values: unknown[],
): void {
  if (codec.wireType === DELIMITED || wire.unpacked) {
    const key = keyOf(tag, codec.wireType);
    for (const value of values) codec.write(writer.uint32(key), value);
  } else if (values.length > 0) {
    writer.uint32(keyOf(tag, DELIMITED)).fork();
    for (const value of values) codec.write(writer, value);
    writer.ldelim();
  }
}

/** Reads to the reader's end into `row`. Absent fields stay unset until `fillAbsent`. */
export function readFields(message: MessageSchema, reader: Reader, row: Row): void {
  let unknown: Uint8Array[] | undefined;
  let marks: number[] | undefined;
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const key = reader.tag();
    const tag = key >>> 3;
    const wireType = key & 7;
    const field = message.byTag[tag];
    if (field !== undefined) {
      row[field.at] = readField(field, reader, wireType, row[field.at]);
    } else if (tag === MARKS_TAG && wireType === DELIMITED) {
      reader.uint32s((marks ??= []));
    } else if (tag === MARKS_TAG && wireType === VARINT) {
      (marks ??= []).push(reader.uint32());
    } else {
      reader.skipType(wireType, 0, tag);
      // Drop a stamp that another writer moved: written back, it would override the new stamp.
      if (tag !== STAMP_TAG) (unknown ??= []).push(reader.raw(start, reader.pos));
    }
  }
  if (marks) {
    const others = marks.filter((mark) => !applyMark(message, mark, row));
    if (others.length > 0) (unknown ??= []).push(writeMarks(Writer.create(), others).finish());
  }
  if (unknown) {
    row.unknown = Buffer.concat(row.unknown ? [row.unknown as Buffer, ...unknown] : unknown);
  }
}

function readField(field: MessageField, reader: Reader, wireType: number, old: unknown): unknown {
  const { codec, message, path } = field;
  if (field.repeated) return readRepeated(reader, wireType, codec, (old ?? []) as unknown[], path);
  let value: unknown;
  if (wireType === codec.wireType) {
    // Protobuf merges the parts of a message that comes more than once.
    value = message && old ? readNested(message, reader, old as Row) : codec.read(reader);
  }
  if (value === undefined) throw malformed(path, field.schema.type.kind);
  return value;
}

function readNested(message: MessageSchema, reader: Reader, row: Row): Row {
  const outer = enterDelimited(reader);
  readFields(message, reader, row);
  reader.len = outer;
  return row;
}

/** Accepts both packed and unpacked numbers, whatever the schema says. */
function readRepeated(
  reader: Reader,
  wireType: number,
  codec: ValueCodec,
  values: unknown[],
  path: string,
): unknown[] {
  const from = values.length;
  if (wireType === codec.wireType) {
    values.push(codec.read(reader));
  } else if (wireType === DELIMITED) {
    const outer = enterDelimited(reader);
    while (reader.pos < reader.len) values.push(codec.read(reader));
    reader.len = outer;
  } else {
    throw malformed(path, 'array');
  }
  if (values.includes(undefined, from)) throw malformed(path, 'array');
  return values;
}

/** Returns whether the field is known. A value overrides a mark, as other writers keep stale marks. */
function applyMark(message: MessageSchema, mark: number, row: Row): boolean {
  const field = message.byTag[mark >>> 1];
  if (field === undefined) return false;
  if (row[field.at] !== undefined) return true;
  if ((mark & 1) === NULL) row[field.at] = nullValue(field.schema, field.path);
  else if (field.repeated) row[field.at] = [];
  else throw malformed(field.path, field.schema.type.kind);
  return true;
}

/** Gives absent fields their values, at every depth. A `foreign` message has no stamp. */
export function fillAbsent(message: MessageSchema, row: Row, foreign: boolean): void {
  for (const field of message.fields) {
    const value = row[field.at];
    if (value === undefined) row[field.at] = absentField(field, foreign);
    else if (field.message && value) fillInside(field.message, field.schema.type, value, foreign);
  }
}

function fillInside(
  message: MessageSchema,
  type: FieldType,
  value: unknown,
  foreign: boolean,
): void {
  if (type.kind !== 'array') fillAbsent(message, value as Row, foreign);
  else for (const element of value as unknown[]) fillInside(message, type.of, element, foreign);
}

function absentField({ schema, wire, repeated, codec, path }: MessageField, foreign: boolean) {
  // Keywright writes every zero, so in its own messages an absent field predates the schema.
  const isZero = foreign || (schema.fallback === undefined && !schema.undeclared);
  if (wire.implicit && !schema.optional && isZero) {
    const zero = repeated ? [] : codec.read(Reader.create(Buffer.alloc(8)));
    const { type } = schema;
    const isMember = type.kind !== 'enum' || type.values.includes(zero as string | number);
    if (zero !== undefined && isMember) return zero;
  }
  return absentValue(schema, path);
}
