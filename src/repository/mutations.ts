/** What each kind of write makes of a record. */
import type { Row, Stored } from '../codec/types';
import { DuplicateKeyError, NotFoundError, ValidationError } from '../errors';
import { sameRow } from '../mapping/merge';
import type { Layout } from '../table/layout';
import type { Decision, Mutation } from '../write/mutation';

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
function carried(from: Layout, to: Layout, row: Row): Row {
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
    guess: { layout: first, stored: null },
    decide(before, layout) {
      if (before) throw new DuplicateKeyError(layout.schema.name, layout.idValue(id));
      return carried(first, layout, row);
    },
  };
}

export function replacement(
  { layout: first, row, source }: NewRecord,
  partial: boolean,
  ttl: Lifetime,
): Mutation {
  return {
    ttl,
    source,
    partial,
    decide(before, layout) {
      const fresh = carried(first, layout, row);
      return before ? layout.mapper.keepUndeclared(fresh, before.row) : fresh;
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
export function editing(id: string, edit: (entity: never) => unknown, ttl: Lifetime): Mutation {
  let latest: object | undefined;
  return {
    ttl,
    source: () => latest,
    decide(before, layout) {
      const base = existing(layout, id, before);
      const entity = (latest = layout.mapper.hydrate(base));
      const finish = (result: unknown): Decision => {
        const row = layout.mapper.capture(entity, base);
        if (!sameRow(layout.schema.fields, base, row)) return row;
        if (isReplacement(result, entity)) throw returnedCopy(layout.schema.name);
        return ttl === undefined ? undefined : base;
      };
      const result = edit(entity as never);
      const pending = typeof (result as PromiseLike<unknown> | undefined)?.then === 'function';
      return pending ? Promise.resolve(result).then(finish) : finish(result);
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
