/** Completes the data for a new record with a value at a path, as `findOrInsert` does from its filter. */
import { types } from 'node:util';
import { isRecord } from '../../common/values';
import { nestedFields, type FieldPath } from '../paths';
import type { FieldSchema, FieldType } from '../types';
import { classOf } from './classes';

/**
 * A copy of `data` with `value` at a path that has no array in it. What the data gives there stays,
 * and so does an instance of a class, which a copy could break.
 */
export function fillAt(
  fields: readonly FieldSchema[],
  data: unknown,
  { steps, positions }: FieldPath,
  value: unknown,
): unknown {
  const fill = (type: FieldType, given: unknown, at: number): unknown => {
    if (at === steps.length) return given === undefined ? value : given;
    const step = steps[at];
    const inner = type.kind === 'map' ? type.of : nestedFields(type)[positions[at]].type;
    if (types.isMap(given)) return new Map(given).set(step, fill(inner, given.get(step), at + 1));
    if (given === undefined) return { [step]: fill(inner, undefined, at + 1) };
    if (!isRecord(given) || classOf(given)) return given;
    const held = Object.hasOwn(given, step) ? given[step] : undefined;
    // A union that does not name the path's member may be another one.
    if (held === undefined && type.kind === 'object' && type.union) return given;
    return { ...given, [step]: fill(inner, held, at + 1) };
  };
  return fill({ kind: 'object', fields }, data, 0);
}
