/**
 * The plain form of a field with a transformer, for class-transformer. A property that holds a
 * primitive, as one that is encrypted does, is its own plain form.
 */
import { isRecord } from '../../common/values';
import type { Transformer } from './fields';
import { readTypeOption } from './type-option';

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

function isPlainData(value: unknown): boolean {
  if (!isObject(value) || Array.isArray(value)) return true;
  const prototype: unknown = Object.getPrototypeOf(value);
  return isRecord(value) && (prototype === null || Object.getPrototypeOf(prototype) === null);
}

export function toPlain(transformer: Transformer, option: unknown, value: unknown): unknown {
  const type = readTypeOption(option);
  if (type.kind !== 'array') return isObject(value) ? transformer.to(value) : value;
  return Array.isArray(value) ? value.map((one) => toPlain(transformer, type.of, one)) : value;
}

/** What `from` cannot take stays as it is, for validation or the write to refuse. */
export function fromPlain(transformer: Transformer, option: unknown, plain: unknown): unknown {
  const type = readTypeOption(option);
  if (type.kind === 'array') {
    return Array.isArray(plain) ? plain.map((one) => fromPlain(transformer, type.of, one)) : plain;
  }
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
