import type { Row, Stored } from '../codec/types';
import { ConflictError, ValidationError } from '../errors';
import { AfterHookError } from '../hooks/after-hook-error';
import { sameValue } from '../mapping/equality';
import { merge, sameRow } from '../mapping/merge';
import { fromValue } from '../mapping/values';
import type { Layout } from '../table/layout';
import type { Table } from '../table/table';
import type { Written } from '../write/mutation';
import { insert } from './creation';
import { asSeen } from './entities';
import { existing } from './mutations';
import { originOf, setOrigin, type Origin } from './origin';
import type { Session } from './session';

type Fields = Record<string, unknown>;

/** The saves in flight, so that a second one of the same entity starts from the first's result. */
const saving = new WeakMap<object, Promise<unknown>>();

/** Refuses what `save` cannot take, before anything is written. */
export function assertSavable({ model, declared }: Table, input: unknown): asserts input is object {
  const entity = declared.name;
  const isObject = typeof input === 'object' && input !== null;
  if (!isObject || !(originOf(input) || (model && input instanceof model.target))) {
    throw new ValidationError(
      `save on ${entity} takes an entity that this store returned, or a new instance of its class; use insert, upsert or update for a plain object.`,
      { entity },
    );
  }
  if (!Object.isExtensible(input)) {
    throw new ValidationError(
      `save on ${entity} writes the id, version and dates back to the entity, and this one is frozen or sealed; use insert, upsert or update.`,
      { entity },
    );
  }
}

/** Runs a save after any that is in flight for the same entity. */
export function inTurn<T>(entity: object, save: () => Promise<T>): Promise<T> {
  const done = saving.get(entity)?.then(save, save) ?? save();
  saving.set(entity, done);
  return done.finally(() => saving.get(entity) === done && saving.delete(entity));
}

/**
 * Gives an entity what the mapper, its defaults and the hooks set in its write, and makes that write its origin.
 * `proposed` is the row before any hook saw it.
 */
function absorb(
  session: Session,
  entity: object,
  { layout, after }: Written,
  saved: Pick<Origin, 'layout' | 'base' | 'select'>,
  proposed: Row | undefined,
): void {
  const previous = originOf(entity);
  const { fields } = layout.schema;
  const { row } = after!;
  const base: Row = Object.assign([], saved.base);
  const undo: [string, unknown][] = [];
  const take = (at: number, value: unknown) => {
    if (saved.select && !saved.select.includes(at)) return;
    const { property } = fields[at];
    undo.push([property, (entity as Fields)[property]]);
    base[at] = row[at];
    (entity as Fields)[property] = value;
  };
  for (const at of Object.values(layout.at))
    if (at >= 0) take(at, fromValue(fields[at].type, row[at]));
  let stored: Fields | undefined;
  fields.forEach(({ type, property, role, undeclared }, at) => {
    if (role || undeclared) return;
    const defaulted =
      !previous && (entity as Fields)[property] === undefined && row[at] !== undefined;
    if (!defaulted && (!proposed || sameValue(type, proposed[at], row[at], false))) return;
    take(at, (stored ??= layout.mapper.hydrate(row) as Fields)[property]);
  });
  const seen = saved.layout === layout ? asSeen(layout, after!) : undefined;
  setOrigin(entity, { ...saved, table: session.table, base, seen });
  session.onAbort(() => {
    Object.assign(entity, Object.fromEntries(undo));
    setOrigin(entity, previous);
  });
}

/** The fields that an entity was loaded with, and those that it has been given since. */
function heldFields(entity: object, { layout, select }: Origin): number[] {
  return layout.schema.fields.flatMap(({ property, undeclared }, at) =>
    select!.includes(at) || (!undeclared && (entity as Fields)[property] !== undefined) ? at : [],
  );
}

/** The rows to compare for an entity that has only some fields: the rest are the record's own. */
function complete(
  entity: object,
  origin: Origin,
  held: readonly number[],
  layout: Layout,
  theirs: Row,
) {
  const whole: Row = Object.assign([], theirs);
  for (const at of origin.select!) whole[at] = origin.base[at];
  const copy = layout.mapper.hydrate(whole) as Fields;
  const { transient, fields } = origin.table.model ?? {};
  // An undeclared property goes along, to be refused.
  for (const [property, value] of Object.entries(entity)) {
    if (!transient?.has(property) && !fields?.has(property)) copy[property] = value;
  }
  for (const at of held) {
    const { property } = layout.schema.fields[at];
    copy[property] = (entity as Fields)[property];
  }
  return { base: whole, mine: layout.mapper.capture(copy, whole) };
}

/** Runs a write, and then `settle`, also if the write is stored and only its after-hook failed. */
async function settling(
  write: Promise<Written>,
  settle: (written: Written) => void,
): Promise<void> {
  try {
    settle(await write);
  } catch (error) {
    const written = error instanceof AfterHookError ? error.takeWritten() : undefined;
    if (written) settle(written);
    throw error;
  }
}

/** Inserts a new instance, which from then on counts as loaded. */
export function saveNew(session: Session, entity: object, ttl: number | null): Promise<void> {
  const proposed = session.lifecycle?.edits
    ? session.table.layout.mapper.createPartial(entity)
    : undefined;
  return settling(insert(session, entity, ttl), (written) => {
    const { layout, after } = written;
    absorb(session, entity, written, { layout, base: after!.row, select: undefined }, proposed);
  });
}

function conflict(layout: Layout, id: string, field: string): ConflictError {
  const entity = layout.schema.name;
  return new ConflictError(
    `${entity}.${field} was changed by someone else since this copy was loaded; load it again, or use update with a function.`,
    { entity, id: layout.idValue(id), field },
  );
}

/** Writes the fields of a loaded entity that have changed. */
export async function saveLoaded(
  session: Session,
  entity: object,
  origin: Origin,
  ttl: number | null | undefined,
): Promise<void> {
  const { name } = session.table.declared;
  if (origin.table !== session.table) {
    throw new ValidationError(
      `This entity was loaded by another store or repository than this one of ${name}; load it here, or use upsert.`,
      { entity: name },
    );
  }
  const id = String(origin.base[origin.layout.at.id]);
  const select = origin.select && heldFields(entity, origin);
  const captured = select
    ? undefined
    : { base: origin.base, mine: origin.layout.mapper.capture(entity, origin.base) };
  let saved = origin.base;
  let proposed: Row | undefined;
  const decide = (before: Stored | null, layout: Layout) => {
    const theirs = existing(layout, id, before);
    const { fields } = layout.schema;
    const { base, mine } = captured ?? complete(entity, origin, select!, layout, theirs);
    const { version } = layout.at;
    if (version >= 0 && (mine[version] ?? base[version]) !== theirs[version]) {
      throw conflict(layout, id, fields[version].property);
    }
    const merged = merge(fields, base, mine, theirs);
    if ('conflict' in merged) throw conflict(layout, id, merged.conflict);
    saved = mine;
    if (session.lifecycle?.edits) proposed = merged.row;
    if (!sameRow(fields, merged.row, theirs)) return merged.row;
    return ttl === undefined ? undefined : theirs;
  };
  const mutation = { ttl, guess: origin.seen, decide, source: () => entity };
  await settling(session.mutate(id, mutation), (written) => {
    const layout = select ? written.layout : origin.layout;
    absorb(session, entity, written, { layout, base: saved, select }, proposed);
  });
}
