/** Makes maps, sets and unions out of plain data, for class-transformer's `plainToInstance`. */
import { plainToInstance, type ClassTransformOptions } from 'class-transformer';
import { isRecord } from '../../common/values';
import type { Class } from '../types';
import { mapCollection } from './plain-values';
import { allDecorators } from './registry';
import { readTypeOption, type MemberOption } from './type-option';

/** Whether a type is, or is an array of, a map, a set or a union. */
export function isComposite(option: unknown): boolean {
  const type = readTypeOption(option);
  if (type.kind === 'array') return isComposite(type.of);
  return ['set', 'map', 'record', 'union'].includes(type.kind);
}

/** Whether data has the required fields of a class, and for its enums only their values. */
function mayBe(target: Class, data: Record<string, unknown>): boolean {
  const fields = allDecorators(target).filter(({ decorator }) => decorator === 'Field');
  const declared = new Map(fields.map(({ property, args }) => [property as string, args[0]]));
  const defaults = new (target as new () => Record<string, unknown>)();
  return [...declared].every(([property, options]) => {
    const { type, optional } = Object(options) as Record<string, unknown>;
    const value = data[property];
    if (value === undefined) return optional === true || defaults[property] !== undefined;
    const read = readTypeOption(type);
    return value === null || read.kind !== 'enum' || read.values.includes(value as string);
  });
}

/** The member that plain data names, or the only one that it fits, with its data. */
function findMember(members: readonly MemberOption[], data: Record<string, unknown>) {
  const keys = Object.keys(data).filter((key) => data[key] !== undefined);
  const own = members.find(({ target }) => data.constructor === target);
  if (own) return { member: own, data };
  const named = keys.length === 1 && members.find(({ name }) => name === keys[0]);
  if (named && isRecord(data[named.name])) return { member: named, data: data[named.name] };
  let fitting = members.filter(({ target }) =>
    keys.every((key) => allDecorators(target).some(({ property }) => property === key)),
  );
  if (fitting.length > 1) fitting = fitting.filter(({ target }) => mayBe(target, data));
  return fitting.length === 1 ? { member: fitting[0], data } : undefined;
}

/** A value in the form of its type. What does not fit is left as it is, for a write to refuse. */
export function compositeFromPlain(
  option: unknown,
  value: unknown,
  options: ClassTransformOptions,
): unknown {
  const type = readTypeOption(option);
  switch (type.kind) {
    case 'date':
      return typeof value === 'string' || typeof value === 'number' ? new Date(value) : value;
    case 'class':
      return isRecord(value)
        ? plainToInstance(type.target as new () => object, value, options)
        : value;
    case 'union': {
      const found = isRecord(value) && findMember(type.members, value);
      return found ? compositeFromPlain(found.member.target, found.data, options) : value;
    }
    case 'array':
    case 'set':
    case 'map':
    case 'record':
      return mapCollection(type.kind, value, (one) => compositeFromPlain(type.of, one, options));
    default:
      return value;
  }
}
