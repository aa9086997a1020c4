/// <reference lib="es2024.string" />
/** Checks scalars and moves them between their user's form and their row form. */
import { types } from 'node:util';
import { INTEGER_TYPES } from '../codec/protobuf-integers';
import { wireOf } from '../codec/wire';
import type { FieldSchema, FieldType } from '../types';
import { toJsonText } from './json-text';
import { refuse, type Site } from './site';

/** Checks a value and gives its row form. `base` is what the row held, which is let through. */
export type Pack = (value: unknown, base?: unknown) => unknown;

/** Gives a row value's user form, which shares nothing mutable with it. */
export type Unpack = (value: unknown) => unknown;

type Limits = Pick<FieldSchema, 'wire' | 'min' | 'max'>;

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

/** An integer wire bounds a field. The codec refuses whatever else a wire cannot keep. */
function packWire(site: Site, type: FieldType, wire: string | undefined): Pack {
  const pack = packKind(site, type);
  const own =
    wire !== undefined && type.kind !== 'enum' && INTEGER_TYPES[wireOf({ type, wire }).type];
  const range = own || (type.kind === 'bigint' && INTEGER_TYPES.int64);
  if (!range) return pack;
  return within(site, pack, [range.min, range.max], `must be from ${range.min} to ${range.max}`);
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
