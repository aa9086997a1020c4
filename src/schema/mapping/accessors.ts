/** Runs a class's setters on input, and keeps them from changing what was stored on a load. */
import type { Row } from '../codec/types';
import { refuse } from '../validation-context';
import { sameValue } from './equality';
import { fieldValue } from './hidden-values';
import type { FieldMapping, Shape } from './shape';
import type { Properties } from './types';
import { copyRow } from './undeclared';

/** What `readField` gives for a value that its field would refuse. */
export const INVALID = Symbol('invalid');

const UNSTABLE =
  'has an accessor that changes its value again on each load, so it would not load as it was saved; make the change in a method or a before-hook';

/** A property's row value, or `INVALID`. */
export function readField(mapping: FieldMapping, object: object, base: unknown): unknown {
  try {
    const value = fieldValue(object, mapping);
    return value === undefined
      ? undefined
      : mapping.pack(value, base === INVALID ? undefined : base);
  } catch {
    return INVALID;
  }
}

/** Removes a property's value. */
export function clearField(object: object, property: string): void {
  Reflect.deleteProperty(object, property);
  try {
    // Deleting does not clear an accessor, so assign it too.
    if ((object as Properties)[property] !== undefined) Reflect.set(object, property, undefined);
  } catch {
    // A setter of a required field need not take `undefined`. The field then keeps its default.
  }
}

function writeField({ property, unpack }: FieldMapping, object: object, value: unknown): void {
  if (value === undefined) clearField(object, property);
  else (object as Properties)[property] = unpack && value !== null ? unpack(value) : value;
}

const same = (mapping: FieldMapping, a: unknown, b: unknown) =>
  sameValue(mapping.field.type, a, b, false);

const holds = (mapping: FieldMapping, object: object, value: unknown) =>
  same(mapping, readField(mapping, object, value), value);

/** Assigns again each field that the setter of another has changed, until `object` matches `row`. */
export function restoreFields({ mappings, accessors }: Shape, object: object, row: Row): void {
  // Plain properties go last, because assigning one changes nothing else.
  const ordered = [...accessors, ...mappings.filter((mapping) => !accessors.includes(mapping))];
  const results = new Map<FieldMapping, unknown>();
  for (let pass = 0, changed = true; changed && pass <= accessors.length; pass++) {
    changed = false;
    for (const mapping of ordered) {
      const wanted = row[mapping.position];
      if (wanted === INVALID) continue;
      const held = readField(mapping, object, wanted);
      if (same(mapping, held, wanted)) continue;
      // The setter transformed this value on an earlier pass; assigning again would not help.
      if (results.has(mapping) && same(mapping, held, results.get(mapping))) continue;
      writeField(mapping, object, wanted);
      results.set(mapping, readField(mapping, object, wanted));
      changed = true;
    }
  }
}

/**
 * Passes each value through its field's setter, so that the row loads exactly as it is stored.
 * Refuses a value that the setter would change again on each load. `base` is the stored row, and
 * `loaded` says that `row` was read from an instance of `base`.
 */
export function throughSetters(shape: Shape, row: Row, base?: Row, loaded = false): Row {
  const next = copyRow(row);
  let mappings = shape.accessors.filter(({ position }) => row[position] !== undefined);
  if (base) {
    // A value that was stored before its setter existed stays until it is changed.
    const old = shape.unpack(base);
    mappings = mappings.filter((mapping) => {
      const stored = base[mapping.position];
      const shown = readField(mapping, old, stored);
      if (same(mapping, shown, stored)) return true;
      if (!same(mapping, row[mapping.position], loaded ? shown : stored)) return true;
      next[mapping.position] = stored;
      return false;
    });
  }
  const first = shape.unpack(next);
  const altered = mappings.filter((mapping) => !holds(mapping, first, next[mapping.position]));
  if (altered.length === 0) return next;
  for (const mapping of altered) {
    writeField(mapping, first, next[mapping.position]);
    next[mapping.position] = mapping.pack((first as Properties)[mapping.property]);
  }
  const second = shape.unpack(next);
  const unstable = mappings.find((mapping) => !holds(mapping, second, next[mapping.position]));
  return unstable ? refuse(unstable.context, UNSTABLE) : next;
}

/** Assigns `values` to an instance, and gives the stored fields that their setters changed. */
export function callSetters(shape: Shape, object: object, values: Properties): FieldMapping[] {
  const before = shape.mappings.map((mapping) => readField(mapping, object, undefined));
  Object.assign(object, values);
  return shape.mappings.filter(
    (mapping, at) => !same(mapping, readField(mapping, object, undefined), before[at]),
  );
}

/** Plain data, with the stored fields that the setters of its transient properties set. */
export function withSetterResults(shape: Shape, data: Properties): Properties {
  const given = shape.transientSetters.filter((property) => data[property] !== undefined);
  if (given.length === 0 || data instanceof shape.target!) return data;
  shape.checkInstance(data);
  const result = { ...data };
  for (const { property } of shape.mappings) result[property] = data[property];
  for (const property of given) result[property] = undefined;
  const object = shape.unpack(shape.pack(result, undefined, true)) as Properties;
  const values = Object.fromEntries(given.map((property) => [property, data[property]]));
  for (const { property } of callSetters(shape, object, values))
    result[property] = object[property];
  return result;
}
