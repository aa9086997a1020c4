/** Keeps a class's setters from changing what was stored. Classes without setters skip this. */
import type { Row } from '../codec/types';
import { sameValue } from './equality';
import type { Shape, Slot } from './shape';
import { refuse } from './site';
import type { Properties } from './types';
import { copyRow } from './undeclared';

/** What `readField` gives for a value that its field would refuse. */
export const INVALID = Symbol('invalid');

const UNSTABLE =
  'has an accessor that changes its value again on each load, so it would not load as it was saved; make the change in a method or a before-hook';

/** A property's row value, or `INVALID`. */
export function readField({ property, pack }: Slot, object: object, base: unknown): unknown {
  try {
    const value = (object as Properties)[property];
    return value === undefined ? undefined : pack(value, base === INVALID ? undefined : base);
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

function writeField({ property, unpack }: Slot, object: object, value: unknown): void {
  if (value === undefined) clearField(object, property);
  else (object as Properties)[property] = unpack && value !== null ? unpack(value) : value;
}

const same = (slot: Slot, a: unknown, b: unknown) => sameValue(slot.field.type, a, b, false);

const holds = (slot: Slot, object: object, value: unknown) =>
  same(slot, readField(slot, object, value), value);

/** Assigns again each field that the setter of another has changed, until `object` matches `row`. */
export function restoreFields({ slots, accessors }: Shape, object: object, row: Row): void {
  // Plain properties go last, because assigning one changes nothing else.
  const ordered = [...accessors, ...slots.filter((slot) => !accessors.includes(slot))];
  const results = new Map<Slot, unknown>();
  for (let pass = 0, changed = true; changed && pass <= accessors.length; pass++) {
    changed = false;
    for (const slot of ordered) {
      const wanted = row[slot.position];
      if (wanted === INVALID) continue;
      const held = readField(slot, object, wanted);
      if (same(slot, held, wanted)) continue;
      // The setter transformed this value on an earlier pass; assigning again would not help.
      if (results.has(slot) && same(slot, held, results.get(slot))) continue;
      writeField(slot, object, wanted);
      results.set(slot, readField(slot, object, wanted));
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
  let slots = shape.accessors.filter(({ position }) => row[position] !== undefined);
  if (base) {
    // A value that was stored before its setter existed stays until it is changed.
    const old = shape.unpack(base);
    slots = slots.filter((slot) => {
      const stored = base[slot.position];
      const shown = readField(slot, old, stored);
      if (same(slot, shown, stored)) return true;
      if (!same(slot, row[slot.position], loaded ? shown : stored)) return true;
      next[slot.position] = stored;
      return false;
    });
  }
  const first = shape.unpack(next);
  const altered = slots.filter((slot) => !holds(slot, first, next[slot.position]));
  if (altered.length === 0) return next;
  for (const slot of altered) {
    writeField(slot, first, next[slot.position]);
    next[slot.position] = slot.pack((first as Properties)[slot.property]);
  }
  const second = shape.unpack(next);
  const unstable = slots.find((slot) => !holds(slot, second, next[slot.position]));
  return unstable ? refuse(unstable.site, UNSTABLE) : next;
}
