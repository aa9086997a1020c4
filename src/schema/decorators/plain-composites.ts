/** Makes maps, sets and unions out of plain data, for class-transformer's `plainToInstance`. */
import { plainToInstance, type ClassTransformOptions } from 'class-transformer';
import { isRecord } from '../../common/values';
import { mapCollection } from './plain-values';
import { allDecorators } from './registry';
import { readTypeOption, type MemberOption } from './type-option';

/** Whether a type is, or is an array of, a map, a set or a union. */
export function isComposite(option: unknown): boolean {
  const type = readTypeOption(option);
  if (type.kind === 'array') return isComposite(type.of);
  return ['set', 'map', 'record', 'union'].includes(type.kind);
}

/** The member that plain data names, or the only one that has all its properties, with its data. */
function findMember(members: readonly MemberOption[], data: Record<string, unknown>) {
  const keys = Object.keys(data);
  const own = members.find(({ target }) => data.constructor === target);
  if (own) return { member: own, data };
  const named = keys.length === 1 && members.find(({ name }) => name === keys[0]);
  if (named && isRecord(data[named.name])) return { member: named, data: data[named.name] };
  const fitting = members.filter(({ target }) =>
    keys.every((key) => allDecorators(target).some(({ property }) => property === key)),
  );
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
