/**
 * The plain form of a field with a transformer, for class-transformer. A property that holds a
 * primitive, as one that is encrypted does, is its own plain form.
 */
import { types } from 'node:util';
import { isRecord } from '../../common/values';
import type { Transformer } from './fields';
import { readTypeOption } from './type-option';

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

function isPlainData(value: unknown): boolean {
  if (!isObject(value) || Array.isArray(value)) return true;
  const prototype: unknown = Object.getPrototypeOf(value);
  return isRecord(value) && (prototype === null || Object.getPrototypeOf(prototype) === null);
}

/** A collection of this kind with each value changed. What is no such collection stays as it is. */
export function mapCollection(
  kind: 'array' | 'set' | 'map' | 'record',
  value: unknown,
  change: (one: unknown) => unknown,
): unknown {
  if (kind === 'array' || kind === 'set') {
    if (!Array.isArray(value) && !types.isSet(value)) return value;
    const elements = Array.from(value as Iterable<unknown>, change);
    return kind === 'set' ? new Set(elements) : elements;
  }
  if (!isRecord(value) && !types.isMap(value)) return value;
  const given = types.isMap(value) ? [...value] : Object.entries(value);
  const entries = given.map(([key, one]) => [key, change(one)] as const);
  return kind === 'map' ? new Map(entries) : Object.fromEntries(entries);
}

export function toPlain(transformer: Transformer, option: unknown, value: unknown): unknown {
  const type = readTypeOption(option);
  if (!('of' in type)) return isObject(value) ? transformer.to(value) : value;
  const kind = type.kind === 'map' ? 'record' : type.kind === 'set' ? 'array' : type.kind;
  return mapCollection(kind, value, (one) => toPlain(transformer, type.of, one));
}

/** What `from` cannot take stays as it is, for validation or the write to refuse. */
export function fromPlain(transformer: Transformer, option: unknown, plain: unknown): unknown {
  const type = readTypeOption(option);
  if ('of' in type)
    return mapCollection(type.kind, plain, (one) => fromPlain(transformer, type.of, one));
  if (plain === undefined || plain === null) return plain;
  const isStored =
    type.kind === 'json' || type.kind === 'point'
      ? isPlainData(plain)
      : !isObject(plain) || plain instanceof Date || Buffer.isBuffer(plain);
  if (!isStored) return plain;
  try {
    const value = transformer.from(type.kind === 'date' ? new Date(plain as string) : plain);
    return isObject(value) ? value : plain;
  } catch {
    return plain;
  }
}
