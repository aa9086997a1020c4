/** Detects changes to transient properties and copies them to a hook's instance, at every depth. */
import { isDeepStrictEqual, types } from 'node:util';
import { isRecord } from '../../common/values';
import { splitPath } from '../paths';
import { refuse } from '../validation-context';
import { classOf } from './classes';
import { UNSET } from './patch';
import type { FieldMapping, Shape, ValueConverter } from './shape';
import type { Properties } from './types';

/** The transient values in or under each top-level property, flattened for comparison. */
export type TransientSnapshot = ReadonlyMap<string, readonly unknown[]>;

/** Whether a class, or one nested in it, has a transient property other than those in `except`. */
export function hasTransients(shape: Shape, except: readonly string[] = []): boolean {
  return (
    shape.transient.some((one) => !except.includes(one)) || fieldsWithTransients(shape).length > 0
  );
}

const nestedByShape = new WeakMap<Shape, FieldMapping[]>();

/** The fields whose nested objects have transient properties. */
function fieldsWithTransients(shape: Shape): FieldMapping[] {
  let mappings = nestedByShape.get(shape);
  if (!mappings) {
    mappings = shape.mappings.filter(({ element }) => element && hasTransients(element));
    nestedByShape.set(shape, mappings);
  }
  return mappings;
}

/** Lists a value's parts, to detect changes in place. A class instance is compared by identity. */
function flatten(value: unknown, parts: unknown[], seen: Set<object>): void {
  if (typeof value !== 'object' || value === null || seen.has(value)) return void parts.push(value);
  if (types.isDate(value)) return void parts.push(value.getTime());
  const isCollection = Array.isArray(value) || types.isMap(value) || types.isSet(value);
  if (!isCollection && classOf(value)) return void parts.push(value);
  seen.add(value);
  const members = isCollection ? [...(value as Iterable<unknown>)] : Object.entries(value);
  parts.push(members.length);
  for (const member of members) flatten(member, parts, seen);
}

function flattenProperty(object: Properties, property: string, parts: unknown[]): unknown[] {
  try {
    flatten(object[property], parts, new Set());
  } catch {
    // A getter may need a field that `select` left out.
  }
  return parts;
}

const viewOf = ({ view }: ValueConverter, value: unknown) => (view && value ? view(value) : value);

function flattenNested(shape: Shape, value: unknown, parts: unknown[]): unknown[] {
  if (Array.isArray(value) || types.isMap(value))
    for (const one of value.values()) flattenNested(shape, one, parts);
  else if (isRecord(value)) {
    for (const property of shape.transient) flattenProperty(value, property, parts);
    for (const mapping of fieldsWithTransients(shape))
      flattenNested(mapping.element!, viewOf(mapping, value[mapping.property]), parts);
  }
  return parts;
}

/** An entity's current transient values, without the top-level ones in `except`. */
export function snapshot(
  shape: Shape,
  entity: object,
  except: readonly string[],
): TransientSnapshot {
  const taken = new Map<string, unknown[]>();
  for (const property of shape.transient) {
    if (except.includes(property)) continue;
    taken.set(property, flattenProperty(entity as Properties, property, []));
  }
  for (const mapping of fieldsWithTransients(shape)) {
    const { property, element } = mapping;
    const value = viewOf(mapping, (entity as Properties)[property]);
    taken.set(property, flattenNested(element!, value, []));
  }
  return taken;
}

const NONE: readonly string[] = [];

/** The top-level properties in or under which a transient value differs. */
export function changedBetween(
  before: TransientSnapshot | undefined,
  now: TransientSnapshot | undefined,
): readonly string[] {
  if (!before || !now) return NONE;
  return [...now].flatMap(([property, parts]) => {
    const old = before.get(property) ?? [];
    const same = old.length === parts.length && old.every((one, at) => Object.is(one, parts[at]));
    return same ? [] : property;
  });
}

/** Whether two array elements differ in a stored field, so one's transients are not the other's. */
function isOtherElement(shape: Shape, from: unknown, to: unknown): boolean {
  if (!isRecord(from) || !isRecord(to) || classOf(from) !== shape.target) return false;
  return shape.mappings.some(
    ({ property, element }) =>
      !element && from[property] !== undefined && !isDeepStrictEqual(from[property], to[property]),
  );
}

/** Gives `to` the transient values of `from`, and leaves its stored fields as they are. */
export function copyTransients(shape: Shape, from: unknown, to: unknown): void {
  if (Array.isArray(from) && Array.isArray(to)) {
    to.forEach((one, at) => {
      if (!isOtherElement(shape, from[at], one)) copyTransients(shape, from[at], one);
    });
  }
  if (types.isMap(from) && types.isMap(to)) {
    for (const [key, one] of to) copyTransients(shape, from.get(key), one);
  }
  if (!isRecord(from) || !isRecord(to)) return;
  const values = shape.transient
    .map((property) => [property, from[property]] as const)
    .filter(([, value]) => value !== undefined && value !== UNSET);
  if (values.length > 0) shape.assign(to, Object.fromEntries(values));
  for (const mapping of fieldsWithTransients(shape)) {
    const { property, element } = mapping;
    copyTransients(element!, viewOf(mapping, from[property]), viewOf(mapping, to[property]));
    // A patch may name a nested transient with a dotted key.
    for (const [path, value] of Object.entries(from)) {
      if (!path.startsWith(`${property}.`) || value === undefined || value === UNSET) continue;
      copyAtPath(mapping, splitPath(shape.fields, path).slice(1), value, to[property]);
    }
  }
}

/** Copies the transient values that a patch gives at a path inside a field, whose value is `to`. */
function copyAtPath(
  field: FieldMapping,
  steps: readonly string[],
  value: unknown,
  to: unknown,
): void {
  let converter: ValueConverter = field;
  let held = viewOf(field, to);
  for (const step of steps) {
    if (!held) refuse(field.context, 'does not exist yet; set the whole object');
    if (converter.entry) {
      held = (held as Map<string, unknown>).get(step);
      converter = converter.entry;
      continue;
    }
    const mapping = converter.shape?.mapping(step);
    if (!mapping) return copyTransients(converter.element!, { [step]: value }, held);
    if (!mapping.element || !hasTransients(mapping.element)) return;
    held = viewOf(mapping, (held as Properties)[step]);
    converter = field = mapping;
  }
  copyTransients(converter.element!, viewOf(converter, value), held);
}
