import { ConflictError } from '../../common/errors';
import { isRecord } from '../../common/values';
import type { Row } from '../codec/types';
import { throughSetters } from './accessors';
import type { Shape, Slot } from './shape';
import { inside, nameOf, refuse } from './site';
import { copyRow, keepInValue } from './undeclared';

/** In a patch, removes an optional field. */
export const UNSET: unique symbol = Symbol.for('keywright.unset');

/** A field's new row value, or changes to the fields inside it. */
interface FieldChange {
  readonly slot: Slot;
  readonly value: unknown;
  readonly inner: FieldChange[] | undefined;
}

/** The message for a dotted path that goes on past a field that is not a nested object. */
function notNestedMessage({ field: { type } }: Slot): string {
  if (type.kind !== 'json' && type.kind !== 'array') {
    return 'is not a nested object, so a path cannot reach inside; set the field itself';
  }
  const what = type.kind === 'json' ? "a 'json' field" : 'an array';
  return `is ${what}, which is written whole, so a path cannot reach inside; change it in a function, as in update(id, (entity) => { ... }), or give the whole value`;
}

/** The slots along a dotted path, or null if it meets a transient property. */
function slotsOf(root: Shape, path: string): Slot[] | null {
  const slots: Slot[] = [];
  let shape: Shape | undefined = root;
  for (const property of path.includes('.') ? path.split('.') : [path]) {
    if (!shape) {
      const last = slots[slots.length - 1];
      return refuse(last.site, notNestedMessage(last));
    }
    const slot: Slot | null = shape.slot(property);
    if (!slot) return null;
    slots.push(slot);
    shape = slot.shape;
  }
  return slots;
}

function addChange(changes: FieldChange[], slots: readonly Slot[], value: unknown): void {
  let level = changes;
  for (let step = 0; step < slots.length; step++) {
    const slot = slots[step];
    const isLeaf = step === slots.length - 1;
    let change = slot.shape && level.find((one) => one.slot === slot);
    if (change && (isLeaf || !change.inner)) {
      refuse(slot.site, 'is patched both whole and by a dotted key; use one of them');
    }
    if (!change) level.push((change = { slot, value, inner: isLeaf ? undefined : [] }));
    level = change.inner ?? level;
  }
}

/** Refuses a change to the id, the version or the creation date. */
export function checkKept({ field, site }: Slot, value: unknown, stored: unknown): void {
  if (value === stored || field.role === 'updatedAt') return;
  if (field.role !== 'version') refuse(site, 'cannot change; leave it as it is', value);
  throw new ConflictError(`${nameOf(site)} is not the stored version; load the record again.`, {
    entity: site.entity,
    field: site.path,
  });
}

const setsValue = ({ value, inner }: FieldChange): boolean =>
  inner?.some(setsValue) ?? value !== undefined;

/** Creates a missing nested object from its defaults and the dotted keys that reach into it. */
function createParent(shape: Shape, changes: readonly FieldChange[]): Row {
  // Defaults come first, so that a dotted key changes a nested default and keeps the rest of it.
  const row = applyChanges(shape, shape.defaults(), changes);
  for (const { field, position, site } of shape.slots) {
    if (row[position] === undefined && !field.optional) {
      refuse(site, 'is required, and its object does not exist yet; set the whole object');
    }
  }
  return row;
}

function applyChanges(shape: Shape, row: Row, changes: readonly FieldChange[]): Row {
  const next = copyRow(row);
  for (const change of changes) {
    const { slot, value, inner } = change;
    const { position, field } = slot;
    const held = row[position];
    if (field.role) checkKept(slot, value, held);
    else if (!inner) next[position] = keepInValue(field.type, value, held);
    else if (held) next[position] = applyChanges(slot.shape as Shape, held as Row, inner);
    else if (setsValue(change)) next[position] = createParent(slot.shape as Shape, inner);
  }
  return shape.accessors.length > 0 ? throughSetters(shape, next, row) : next;
}

/** Checks a patch now, and returns what applies it to a row. */
export function compilePatch(shape: Shape, patch: unknown): (row: Row) => Row {
  if (!isRecord(patch)) return refuse(shape.site, 'takes a patch that is an object', patch);
  const changes: FieldChange[] = [];
  for (const path of Object.keys(patch)) {
    const value = patch[path];
    const slots = value === undefined ? null : slotsOf(shape, path);
    if (!slots) continue;
    const slot = slots[slots.length - 1];
    if (value === UNSET && (!slot.field.optional || slot.field.role)) {
      refuse(slot.site, 'is required, so it cannot be UNSET; give it a value');
    }
    addChange(changes, slots, value === UNSET ? undefined : slot.pack(value));
  }
  return (row) => applyChanges(shape, row, changes);
}

function checkAmount({ field, site }: Slot, by: unknown): number | bigint {
  const { kind } = field.type;
  if (field.role || (kind !== 'number' && kind !== 'int' && kind !== 'bigint')) {
    return refuse(site, 'cannot be incremented; name an ordinary number or bigint field');
  }
  if (kind === 'bigint' && typeof by === 'bigint') return by;
  if (kind === 'number' ? Number.isFinite(by) : Number.isSafeInteger(by)) {
    return kind === 'bigint' ? BigInt(by as number) : (by as number);
  }
  return refuse(site, `needs a ${kind === 'number' ? 'finite' : 'whole'} number as its step`, by);
}

/** Checks a path and an amount now, and returns what adds the amount. Unset and null count as zero. */
export function compileIncrement(
  shape: Shape,
  path: string,
  by: unknown,
): (row: Row) => { row: Row; value: number | bigint } {
  if (typeof path !== 'string') refuse(shape.site, 'needs the name of a field to increment', path);
  const slots =
    slotsOf(shape, path) ?? refuse(inside(shape.site, path), 'is transient; name a stored field');
  const slot = slots[slots.length - 1];
  const amount = checkAmount(slot, by);
  return (row) => {
    let held: unknown = row;
    for (const { position, shape: inner } of slots) {
      held = (held as Row)[position] ?? inner?.defaults();
    }
    // Both are bigints, or both are numbers.
    const sum = held === undefined ? amount : (held as number) + (amount as number);
    const changes: FieldChange[] = [];
    addChange(changes, slots, slot.pack(sum));
    const next = applyChanges(shape, row, changes);
    // A setter may have changed the sum.
    let value: unknown = next;
    for (const { position } of slots) value = (value as Row)[position];
    return { row: next, value: value as number | bigint };
  };
}
