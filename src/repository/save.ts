import type { Row, Stored } from '../codec/types';
import { ConflictError, ValidationError } from '../errors';
import { merge, sameRow } from '../mapping/merge';
import { fromValue } from '../mapping/values';
import type { Layout } from '../table/layout';
import type { Written } from '../write/mutation';
import { asSeen } from './entities';
import { existing } from './mutations';
import { originOf, setOrigin, type Origin } from './origin';
import type { Session } from './session';

type Fields = Record<string, unknown>;

/** The saves in flight, so that a second one of the same entity starts from the first's result. */
const saving = new WeakMap<object, Promise<unknown>>();

/** Runs a save after any that is in flight for the same entity. */
export function inTurn<T>(entity: object, save: () => Promise<T>): Promise<T> {
  const done = saving.get(entity)?.then(save, save) ?? save();
  saving.set(entity, done);
  return done.finally(() => saving.get(entity) === done && saving.delete(entity));
}

/** Gives an entity what the mapper set in its write, and makes that write its origin. */
export function absorb(
  session: Session,
  entity: object,
  { layout, after }: Written,
  saved: Pick<Origin, 'layout' | 'base' | 'select'>,
): void {
  const previous = originOf(entity);
  const base: Row = Object.assign([], saved.base);
  const undo: [string, unknown][] = [];
  for (const at of Object.values(layout.at)) {
    if (at < 0 || (saved.select && !saved.select.includes(at))) continue;
    const { property, type } = layout.schema.fields[at];
    undo.push([property, (entity as Fields)[property]]);
    base[at] = after!.row[at];
    (entity as Fields)[property] = fromValue(type, base[at]);
  }
  const seen = saved.layout === layout ? asSeen(layout, after!) : undefined;
  setOrigin(entity, { ...saved, table: session.table, base, seen });
  session.onAbort(() => {
    Object.assign(entity, Object.fromEntries(undo));
    setOrigin(entity, previous);
  });
}

/** The rows to compare for an entity that has only some fields: the rest are the record's own. */
function complete(entity: object, { base, select }: Origin, layout: Layout, theirs: Row) {
  const whole: Row = Object.assign([], theirs);
  for (const at of select!) whole[at] = base[at];
  const copy = layout.mapper.hydrate(whole) as Fields;
  for (const at of select!) copy[layout.schema.fields[at].property] = undefined;
  for (const [property, value] of Object.entries(entity)) {
    if (value !== undefined) copy[property] = value;
  }
  return { base: whole, mine: layout.mapper.capture(copy, whole) };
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
  const { select } = origin;
  const captured = select
    ? undefined
    : { base: origin.base, mine: origin.layout.mapper.capture(entity, origin.base) };
  let saved = origin.base;
  const decide = (before: Stored | null, layout: Layout) => {
    const theirs = existing(layout, id, before);
    const { fields } = layout.schema;
    const { base, mine } = captured ?? complete(entity, origin, layout, theirs);
    const { version } = layout.at;
    if (version >= 0 && (mine[version] ?? base[version]) !== theirs[version]) {
      throw conflict(layout, id, fields[version].property);
    }
    const merged = merge(fields, base, mine, theirs);
    if ('conflict' in merged) throw conflict(layout, id, merged.conflict);
    saved = mine;
    if (!sameRow(fields, merged.row, theirs)) return merged.row;
    return ttl === undefined ? undefined : theirs;
  };
  const written = await session.mutate(id, { ttl, guess: origin.seen, decide });
  const layout = select ? written.layout : origin.layout;
  absorb(session, entity, written, { layout, base: saved, select });
}
