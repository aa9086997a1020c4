/// <reference lib="es2024.string" />
/** Checks scalars and moves them between their user's form and their row form. */
import { types } from 'node:util';
import type { FieldSchema, FieldType } from '../schema/types';
import { toJsonText } from './json-text';
import { refuse, type Site } from './site';

/** Checks a value and gives its row form. `base` is what the row held, which is let through. */
export type Pack = (value: unknown, base?: unknown) => unknown;

/** Gives a row value's user form, which shares nothing mutable with it. */
export type Unpack = (value: unknown) => unknown;

type Limits = Pick<FieldSchema, 'wire' | 'min' | 'max'>;
type Range = readonly [bigint, bigint];

const INT32: Range = [-(2n ** 31n), 2n ** 31n - 1n];
const UINT32: Range = [0n, 2n ** 32n - 1n];
const INT64: Range = [-(2n ** 63n), 2n ** 63n - 1n];
const UINT64: Range = [0n, 2n ** 64n - 1n];

const WIRE_RANGES = new Map<string | undefined, Range>([
  ...['int32', 'sint32', 'sfixed32'].map((wire) => [wire, INT32] as const),
  ...['uint32', 'fixed32'].map((wire) => [wire, UINT32] as const),
  ...['int64', 'sint64', 'sfixed64'].map((wire) => [wire, INT64] as const),
  ...['uint64', 'fixed64'].map((wire) => [wire, UINT64] as const),
]);

function packKind(site: Site, type: FieldType): Pack {
  const expect = (what: string, value: unknown) => refuse(site, `must be ${what}`, value);
  switch (type.kind) {
    case 'string':
      return (value) => {
        if (typeof value !== 'string') return expect('a string', value);
        return value.isWellFormed() ? value : expect('text with no lone surrogate', value);
      };
    case 'number':
      return (value) =>
        typeof value === 'number' && !Number.isNaN(value) ? value : expect('a number', value);
    case 'int':
      // Adding 0 turns -0 into 0: integers have one zero.
      return (value) =>
        Number.isSafeInteger(value) ? (value as number) + 0 : expect('a safe integer', value);
    case 'boolean':
      return (value) => (typeof value === 'boolean' ? value : expect('true or false', value));
    case 'bigint':
      return (value) => (typeof value === 'bigint' ? value : expect('a bigint', value));
    case 'date':
      return (value) => {
        const time = value instanceof Date || types.isDate(value) ? value.getTime() : NaN;
        return Number.isNaN(time) ? expect('a valid Date', value) : time;
      };
    case 'bytes':
      return (value) =>
        types.isUint8Array(value) ? Buffer.from(value) : expect('a Buffer', value);
    case 'json':
      return (value) => toJsonText(site, value);
    case 'enum': {
      const members = new Map<unknown, unknown>(type.values.map((value) => [value, value]));
      return (value, base) =>
        members.get(value) ??
        (base !== undefined && value === base ? base : expect('a member of its enum', value));
    }
    default:
      return (value) => refuse(site, 'is not a scalar; name a field inside it', value);
  }
}

function within(
  site: Site,
  pack: Pack,
  [min, max]: readonly [number | bigint, number | bigint],
  text: string,
): Pack {
  return (value, base) => {
    const packed = pack(value) as number | bigint;
    return (packed >= min && packed <= max) || packed === base ? packed : refuse(site, text, value);
  };
}

function packWire(site: Site, type: FieldType, wire: string | undefined): Pack {
  const range = WIRE_RANGES.get(wire) ?? (type.kind === 'bigint' ? INT64 : undefined);
  if (range && type.kind !== 'enum') {
    const pack = packKind(site, type.kind === 'number' ? { kind: 'int' } : type);
    return within(site, pack, range, `must be from ${range[0]} to ${range[1]}`);
  }
  const pack = packKind(site, type);
  if (wire !== 'float') return pack;
  return (value) => {
    const packed = pack(value) as number;
    if (Math.fround(packed) === packed) return packed;
    return refuse(site, 'is a 32-bit float; round it with Math.fround', value);
  };
}

/** The check of one non-null scalar, within its field's wire type and bounds. */
export function packScalar(site: Site, type: FieldType, { wire, min, max }: Limits = {}): Pack {
  const pack = packWire(site, type, wire);
  if (min === undefined && max === undefined) return pack;
  const parse = type.kind === 'bigint' ? BigInt : Number;
  const show = (bound: string) =>
    type.kind === 'date' ? new Date(Number(bound)).toISOString() : bound;
  const sides = [min && `at least ${show(min)}`, max && `at most ${show(max)}`].filter(Boolean);
  const range = [min ? parse(min) : -Infinity, max ? parse(max) : Infinity] as const;
  return within(site, pack, range, `must be ${sides.join(' and ')}`);
}

const UNPACK: { readonly [Kind in FieldType['kind']]?: Unpack } = {
  date: (value) => new Date(value as number),
  bytes: (value) => Buffer.from(value as Buffer),
  json: (value) => JSON.parse(value as string) as unknown,
};

/** The way back for a non-null scalar; none where its two forms are the same. */
export function unpackScalar(type: FieldType): Unpack | undefined {
  return UNPACK[type.kind];
}
