/** Brings the caller's entity up to date after its `save`. */
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { sameValue } from '../../schema/mapping/equality';
import type { ParentIds, Related } from '../../schema/mapping/links';
import { changedBetween, type Snapshot } from '../../schema/mapping/transients';
import { copyRow } from '../../schema/mapping/undeclared';
import { fromValue } from '../../schema/mapping/values';
import type { Session } from '../session';
import type { Written } from '../write/mutation';
import { asSeen } from './entities';
import { originOf, setOrigin, type Origin } from './origin';

type Fields = Record<string, unknown>;

/** What a save took from its entity. The entity may change while the write is in flight. */
export interface Submitted {
  readonly parentIds: ParentIds | undefined;
  readonly related: Related | undefined;
  readonly transients: Snapshot | undefined;
  /** The top-level properties in or under which the caller has set a transient value. */
  readonly input: readonly string[];
  /** The row before any hook saw it. */
  proposed?: Row | undefined;
  /** The instance that the before-hooks ran on. */
  hooked?: object | undefined;
}

/** Reads what a save needs besides the stored fields. `initial` has the unchanged transients. */
export function submit(
  { mapper }: Layout,
  entity: object,
  loaded: Row | undefined,
  initial: Snapshot | undefined,
): Submitted {
  const transients = mapper.transients(entity);
  return {
    parentIds: mapper.links?.resolve(entity, loaded),
    related: mapper.links?.read(entity),
    transients,
    input: changedBetween(initial, transients),
  };
}

/** The stored fields that the mapper, a default, a relation or a hook set, by position. */
function setByWrite(entity: Fields, { layout, after }: Written, submitted: Submitted) {
  const { parentIds, proposed } = submitted;
  const { row } = after!;
  const isNew = !originOf(entity);
  const followed = parentIds && Array.from(parentIds.keys(), ({ position }) => position);
  const values = new Map<number, unknown>();
  let stored: Fields | undefined;
  layout.schema.fields.forEach(({ type, property, role, undeclared }, at) => {
    if (undeclared) return;
    if (role) return void values.set(at, fromValue(type, row[at]));
    const defaulted = isNew && entity[property] === undefined && row[at] !== undefined;
    const hooked = proposed && !sameValue(type, proposed[at], row[at], false);
    if (!defaulted && !hooked && !followed?.includes(at)) return;
    values.set(at, (stored ??= layout.mapper.hydrate(row) as Fields)[property]);
  });
  return values;
}

/**
 * Gives an entity what its write set, clears the transients that a hook cleared and the relations
 * that no longer hold, and makes that write its origin.
 */
export function writeBack(
  session: Session,
  target: object,
  written: Written,
  saved: Pick<Origin, 'layout' | 'base' | 'select'> & { shown?: Row | undefined },
  submitted: Submitted,
): void {
  const entity = target as Fields;
  const { layout, after } = written;
  const { mapper, schema } = layout;
  const { links } = mapper;
  const { related, hooked, input } = submitted;
  const previous = originOf(entity);
  const base = copyRow(saved.base);
  const shown = saved.shown && copyRow(saved.shown);
  const values: Fields = {};
  for (const [at, value] of setByWrite(entity, written, submitted)) {
    if (saved.select && !saved.select.includes(at)) continue;
    base[at] = after!.row[at];
    if (shown) shown[at] = base[at];
    values[schema.fields[at].property] = value;
  }
  const editedSince = changedBetween(submitted.transients, mapper.transients(entity));
  for (const property of hooked ? session.table.model!.transient : []) {
    const left = (hooked as Fields)[property];
    if (left || editedSince.includes(property) || related?.has(property)) continue;
    if (entity[property]) values[property] = left;
  }
  const remaining = related && new Map(related);
  for (const property of links?.outdated(related!, previous?.base, base) ?? []) {
    if (entity[property] === related!.get(property)) values[property] = undefined;
    remaining!.delete(property);
  }
  const undo: Fields = {};
  for (const property in values) undo[property] = entity[property];
  mapper.assign(entity, values);
  const forget = links?.remember(entity, remaining);
  const transients = editedSince.length > 0 ? submitted.transients : mapper.transients(entity);
  const repeatsInput = previous?.baseline?.repeatsInput || input.some((one) => !(one in values));
  setOrigin(entity, {
    table: session.table,
    layout: saved.layout,
    base,
    seen: saved.layout === layout ? asSeen(layout, after!) : undefined,
    select: saved.select,
    baseline: shown || transients ? { shown, transients, repeatsInput } : undefined,
  });
  session.onAbort(() => {
    mapper.assign(entity, undo);
    forget?.();
    setOrigin(entity, previous);
  });
}
