import type { Reader, Writer } from 'protobufjs/minimal';
import { SchemaError, ValidationError } from '../../common/errors';
import {
  DELIMITED,
  FIXED32,
  FIXED64,
  fromLong,
  INTEGER_TYPES,
  VARINT,
  type IntegerType,
} from './protobuf-integers';
import { fitsEnum, textForm, type LeafType } from './scalar-text';
import { TIMESTAMP, type Wire } from './wire';

/** Writes and reads one value, without its field number. */
export interface ValueCodec {
  readonly wireType: number;
  write(writer: Writer, value: unknown): void;
  /** Gives `undefined` if the bytes are not a value of the field's type. */
  read(reader: Reader): unknown;
}

type Refuse = (value: unknown) => never;

const MAX_TIME = 8.64e15;
/** A Timestamp covers the years 1 to 9999. */
const TIMESTAMP_FROM = -62_135_596_800_000;
const TIMESTAMP_UNTIL = 253_402_300_800_000;

/** `path` is the entity and the dotted property. */
export function leafCodec(type: LeafType, wire: Wire, path: string): ValueCodec {
  const refuse: Refuse = (value) => {
    const dot = path.indexOf('.');
    throw new ValidationError(
      `${path} cannot be kept exactly as a protobuf ${wire.type}; use a value that fits, or a wider type in a .proto file.`,
      { entity: path.slice(0, dot), field: path.slice(dot + 1), value },
    );
  };
  const integer = INTEGER_TYPES[wire.type];
  if (integer) return integerCodec(type, integer, refuse);
  switch (wire.type) {
    case 'string':
      return textCodec(type);
    case 'bool':
      return {
        wireType: VARINT,
        write: (writer, value: boolean) => writer.bool(value),
        read: (reader) => reader.bool(),
      };
    case 'bytes':
      return {
        wireType: DELIMITED,
        write: (writer, value: Buffer) => writer.bytes(value),
        read: (reader) => Buffer.from(reader.bytes()),
      };
    case 'double': {
      const fits = type.kind === 'int' ? Number.isSafeInteger : isNumber;
      return {
        wireType: FIXED64,
        write: (writer, value: number) => writer.double(value),
        read(reader) {
          const value = reader.double();
          return fits(value) ? value : undefined;
        },
      };
    }
    case 'float':
      return {
        wireType: FIXED32,
        write: (writer, value: number) =>
          fromFloat(Math.fround(value)) === value ? writer.float(value) : refuse(value),
        read: (reader) => fromFloat(reader.float()),
      };
    case 'enum':
      return namedEnumCodec(wire.numbers ?? new Map(), refuse);
    case TIMESTAMP:
      return timestampCodec(refuse);
    default:
      throw new SchemaError(`${path} has the unknown protobuf type ${wire.type}.`);
  }
}

/** Narrows the reader to the length-prefixed value before it, and gives the `len` to put back. */
export function enter(reader: Reader): number {
  const outer = reader.len;
  const end = reader.size() + reader.pos;
  if (end > outer) throw new RangeError('A length passes the end of its message.');
  reader.len = end;
  return outer;
}

const isNumber = (value: number) => !Number.isNaN(value);

/** A float stands for the short decimal that rounds to it, if there is one, so 0.1 reads as 0.1. */
function fromFloat(float: number): number | undefined {
  if (float === 0) return float;
  for (let digits = 1; digits <= 7; digits++) {
    const decimal = Number(float.toPrecision(digits));
    if (Math.fround(decimal) === float) return decimal;
  }
  return isNumber(float) ? float : undefined;
}

function textCodec(type: LeafType): ValueCodec {
  if (type.kind === 'string') {
    return {
      wireType: DELIMITED,
      write: (writer, value: string) => writer.string(value),
      read: (reader) => reader.stringVerify(),
    };
  }
  const form = textForm(type);
  return {
    wireType: DELIMITED,
    write: (writer, value) => writer.string(form.write(value)),
    read: (reader) => form.read(reader.stringVerify()),
  };
}

function integerCodec(type: LeafType, integer: IntegerType, refuse: Refuse): ValueCodec {
  const { wireType } = integer;
  if (type.kind === 'bigint') {
    return {
      wireType,
      write: (writer, value: bigint) =>
        value >= integer.min && value <= integer.max ? integer.write(writer, value) : refuse(value),
      read: (reader) => BigInt(integer.read(reader)),
    };
  }
  const limit = type.kind === 'date' ? MAX_TIME : Number.MAX_SAFE_INTEGER;
  const min = Math.max(Number(integer.min), -limit);
  const max = Math.min(Number(integer.max), limit);
  const fits = (value: unknown): value is number =>
    Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
  const takesNumbers = type.kind !== 'enum' || fitsEnum(type.values, 0);
  const keepsSign = type.kind === 'number';
  return {
    wireType,
    write: (writer, value) =>
      fits(value) && !(keepsSign && Object.is(value, -0))
        ? integer.write(writer, value)
        : refuse(value),
    read(reader) {
      const value = integer.read(reader);
      return takesNumbers && fits(value) ? value : undefined;
    },
  };
}

/** A number that no member has reads as its digits, and is written back as that number. */
function namedEnumCodec(numbers: ReadonlyMap<string, number>, refuse: Refuse): ValueCodec {
  const members = new Map([...numbers].map(([member, number]) => [number, member]));
  return {
    wireType: VARINT,
    write(writer, value: string) {
      const number = numbers.get(value) ?? (`${+value | 0}` === value ? +value : refuse(value));
      writer.int32(number);
    },
    read(reader) {
      const number = reader.int32();
      return members.get(number) ?? `${number}`;
    },
  };
}

function timestampCodec(refuse: Refuse): ValueCodec {
  const SECONDS = (1 << 3) | VARINT;
  const NANOS = (2 << 3) | VARINT;
  const fits = (time: number) => time >= TIMESTAMP_FROM && time < TIMESTAMP_UNTIL;
  return {
    wireType: DELIMITED,
    write(writer, time: number) {
      if (!fits(time)) refuse(new Date(time));
      const seconds = Math.floor(time / 1000);
      const nanos = (time - seconds * 1000) * 1e6;
      writer.fork();
      if (seconds !== 0) writer.uint32(SECONDS).int64(seconds);
      if (nanos !== 0) writer.uint32(NANOS).int32(nanos);
      writer.ldelim();
    },
    read(reader) {
      const outer = enter(reader);
      let seconds = 0;
      let nanos = 0;
      while (reader.pos < reader.len) {
        const key = reader.tag();
        if (key === SECONDS) seconds = Number(fromLong(reader.int64()));
        else if (key === NANOS) nanos = reader.int32();
        else return undefined;
      }
      reader.len = outer;
      const time = seconds * 1000 + Math.floor(nanos / 1e6);
      return nanos >= 0 && nanos < 1e9 && fits(time) ? time : undefined;
    },
  };
}
