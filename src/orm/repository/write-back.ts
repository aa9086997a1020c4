/** Brings the caller's entity up to date after its `save`. */
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { sameValue } from '../../schema/mapping/equality';
import type { ParentIds, RelationValues } from '../../schema/mapping/relation-properties';
import { changedBetween, type TransientSnapshot } from '../../schema/mapping/transients';
import type { Properties } from '../../schema/mapping/types';
import { copyRow } from '../../schema/mapping/undeclared';
import { fromValue } from '../../schema/mapping/values';
import type { Session } from '../session/session';
import type { Written } from '../write/mutation';
import type { Baseline } from './baseline';
import { toGuess } from './entities';
import { originOf, setOrigin, type Origin } from './origin';

/** What a save read from its entity at the start, since the entity may change during the write. */
export interface SaveInput {
  readonly parentIds: ParentIds | undefined;
  readonly related: RelationValues | undefined;
  readonly transients: TransientSnapshot | undefined;
  /** The top-level properties in or under which the caller has set a transient value. */
  readonly changedTransients: readonly string[];
  /** The row before any hook saw it. */
  proposed?: Row | undefined;
  /** The instance that the before-hooks ran on. */
  hooked?: object | undefined;
}

/** Reads what a save needs besides the stored fields. `initial` has the transients as loaded. */
export function readSaveInput(
  { mapper }: Layout,
  entity: object,
  loaded: Row | undefined,
  initial: TransientSnapshot | undefined,
): SaveInput {
  const transients = mapper.transients(entity);
  return {
    parentIds: mapper.relationProperties?.resolve(entity, loaded),
    related: mapper.relationProperties?.read(entity),
    transients,
    changedTransients: changedBetween(initial, transients),
  };
}

/** Calls `set` for each stored field that the mapper, a default, a relation or a hook has set. */
function forEachSetByWrite(
  entity: Properties,
  isNew: boolean,
  { layout, after }: Written,
  { parentIds, proposed }: SaveInput,
  set: (at: number, value: unknown) => void,
): void {
  const { row } = after!;
  const { fields } = layout.schema;
  const parentFields = parentIds && Array.from(parentIds.keys(), ({ position }) => position);
  let stored: Properties | undefined;
  for (let at = 0; at < fields.length; at++) {
    const { type, property, role, undeclared } = fields[at];
    if (undeclared) continue;
    if (role) {
      set(at, fromValue(type, row[at]));
      continue;
    }
    const defaulted = isNew && entity[property] === undefined && row[at] !== undefined;
    const hooked = proposed && !sameValue(type, proposed[at], row[at], false);
    if (!defaulted && !hooked && !parentFields?.includes(at)) continue;
    set(at, (stored ??= layout.mapper.hydrate(row) as Properties)[property]);
  }
}

/**
 * Copies to an entity the fields that its save set, clears the transients that a hook cleared and
 * the parents that no longer match their ids, and makes the saved row the entity's origin.
 */
export function writeBack(
  session: Session,
  target: object,
  written: Written,
  saved: Pick<Origin, 'layout' | 'base' | 'select'> & { shown?: Row | undefined },
  input: SaveInput,
): void {
  const entity = target as Properties;
  const { layout, after } = written;
  const { mapper, schema } = layout;
  const { relationProperties } = mapper;
  const { related, hooked, changedTransients } = input;
  const previous = originOf(entity);
  const base = copyRow(saved.base);
  const shown = saved.shown && copyRow(saved.shown);
  const values: Properties = {};
  forEachSetByWrite(entity, !previous, written, input, (at, value) => {
    if (saved.select && !saved.select.includes(at)) return;
    base[at] = after!.row[at];
    if (shown) shown[at] = base[at];
    values[schema.fields[at].property] = value;
  });
  const editedSince = changedBetween(input.transients, mapper.transients(entity));
  if (hooked) {
    for (const property of session.table.model!.transient) {
      const left = (hooked as Properties)[property];
      if (left || editedSince.includes(property) || related?.has(property)) continue;
      if (entity[property]) values[property] = left;
    }
  }
  let forgetRelations: (() => void) | undefined;
  if (relationProperties) {
    const remaining = new Map(related);
    for (const property of relationProperties.outdated(related!, previous?.base, base)) {
      if (entity[property] === related!.get(property)) values[property] = undefined;
      remaining.delete(property);
    }
    forgetRelations = relationProperties.remember(entity, remaining);
  }
  if (session.inTransaction) {
    const undo: Properties = {};
    for (const property in values) undo[property] = entity[property];
    const restoreHidden = mapper.hidden?.snapshot(entity);
    session.onAbort(() => {
      mapper.assign(entity, undo);
      restoreHidden?.();
      forgetRelations?.();
      setOrigin(entity, previous);
    });
  }
  mapper.assign(entity, values);
  mapper.hidden?.concealSaved(entity, values);
  const transients = editedSince.length > 0 ? input.transients : mapper.transients(entity);
  let baseline: Baseline | undefined;
  if (shown || transients) {
    const hasUsedTransients =
      previous?.baseline?.hasUsedTransients || changedTransients.some((one) => !(one in values));
    baseline = { shown, transients, hasUsedTransients };
  }
  setOrigin(entity, {
    table: session.table,
    layout: saved.layout,
    base,
    seen: saved.layout === layout ? toGuess(layout, after!) : undefined,
    select: saved.select,
    baseline,
  });
}
