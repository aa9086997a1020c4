/** What each kind of write makes of a record. */
import { DuplicateKeyError, NotFoundError, ValidationError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import type { Row, Stored } from '../../schema/codec/types';
import { sameRow, substitute } from '../../schema/mapping/merge';
import { changedBetween } from '../../schema/mapping/transients';
import type { Lifecycle } from '../hooks/lifecycle';
import type { Decision, Edit, Mutation } from '../write/mutation';
import { takeBaseline } from './baseline';

type Lifetime = number | null | undefined;

/** A checked row for a new record, and the object that it was made from. */
export interface NewRecord {
  readonly layout: Layout;
  readonly row: Row;
  readonly source?: Mutation['source'];
}

/** Makes something from a layout now, so that bad input fails at once, and again for a newer one. */
export function perLayout<V>(first: Layout, make: (layout: Layout) => V): (layout: Layout) => V {
  const made = make(first);
  return (layout) => (layout === first ? made : make(layout));
}

export function existing(layout: Layout, id: string, before: Stored | null): Row {
  if (before) return before.row;
  throw new NotFoundError(layout.schema.name, layout.idValue(id));
}

/** A new row under a later layout than the one that made it. */
export function carried(from: Layout, to: Layout, row: Row): Row {
  return from === to ? row : to.mapper.createPartial(from.mapper.hydrate(row));
}

export function insertion(
  { layout: first, row, source }: NewRecord,
  id: string,
  ttl: Lifetime,
): Mutation {
  return {
    ttl,
    source,
    guess: { layout: first, state: null },
    decide(before, layout) {
      if (before) throw new DuplicateKeyError(layout.schema.name, layout.idValue(id));
      return carried(first, layout, row);
    },
  };
}

/** Applies a step that is quick and has no effects, such as a patch. */
export function stepping(
  id: string,
  step: (layout: Layout) => (row: Row) => Row,
  ttl: Lifetime,
  source?: Mutation['source'],
): Mutation {
  return {
    ttl,
    source,
    combinable: ttl === undefined,
    decide: (before, layout) => step(layout)(existing(layout, id, before)),
  };
}

/** Lets a user's function change an instance. If it changes nothing, nothing is written. */
export function editing(
  id: string,
  change: (entity: never) => unknown,
  ttl: Lifetime,
  lifecycle: Lifecycle | undefined,
): Mutation {
  const afterLoad = !!lifecycle?.hooks.AfterLoad;
  let latest: object | undefined;
  let edit: Edit | undefined;
  const apply = (layout: Layout, base: Row, entity: object) => {
    const { mapper, schema } = layout;
    const { shown, transients } = takeBaseline(layout, entity, base, undefined, afterLoad) ?? {};
    if (afterLoad) mapper.links?.remember(entity);
    const finish = (result: unknown): Decision => {
      const captured = mapper.capture(entity, base);
      const row = shown ? substitute(schema.fields, captured, shown, base) : captured;
      const transientsChanged = changedBetween(transients, mapper.transients(entity)).length > 0;
      latest = entity;
      edit = { transientsChanged, view: shown && { stored: base, shown } };
      if (!sameRow(schema.fields, base, row)) return row;
      if (!transientsChanged && isReplacement(result, entity)) throw returnedCopy(schema.name);
      return ttl === undefined ? undefined : base;
    };
    const result = change(entity as never);
    const pending = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
    return pending ? Promise.resolve(result).then(finish) : finish(result);
  };
  return {
    ttl,
    source: () => latest,
    edit: () => edit,
    decide(before, layout) {
      const base = existing(layout, id, before);
      const entity = layout.mapper.hydrate(base);
      if (!afterLoad) return apply(layout, base, entity);
      return lifecycle.afterLoad([entity]).then(() => apply(layout, base, entity));
    },
  };
}

/** Whether a function gave back an object literal, as if that were how to change the entity. */
function isReplacement(result: unknown, entity: object): boolean {
  if (typeof result !== 'object' || result === null || result === entity) return false;
  const ownValue = Object.values(entity).includes(result);
  return !ownValue && Object.keys(result).some((key) => Object.hasOwn(entity, key));
}

function returnedCopy(entity: string): Error {
  return new ValidationError(
    `An update function on ${entity} returned new data and left its argument as it was; change the entity in place, or pass a patch.`,
    { entity },
  );
}

/** Changes only the deadline, of a record that is there. */
export function extending(ttl: number | null): Mutation {
  return { ttl, decide: (before) => before?.row };
}

export const DELETION: Mutation = { removes: true, blind: true, decide: () => null };
