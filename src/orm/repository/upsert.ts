/** The writes that insert a record, or change the one that has its id. */
import { ValidationError } from '../../common/errors';
import { isRecord } from '../../common/values';
import { requestedTtl, startingTtl } from '../../records/expiry/ttl';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { UNSET } from '../../schema/mapping/patch';
import { copyRow } from '../../schema/mapping/undeclared';
import type { Session } from '../session';
import type { Written } from '../write/mutation';
import { insertRecord } from './creation';
import { carried, perLayout, type NewRecord } from './mutations';
import { loadedRow, originOf } from './origin';

type Lifetime = number | null | undefined;

/** What a write does to a record that exists. */
interface Overwrite {
  /** `fresh` is the row that would have been inserted. */
  row(stored: Row, fresh: Row, layout: Layout): Row;
  /** Why the data can only change a record, and not make one. */
  refusal?: ValidationError | undefined;
  /** Its lifetime, where that is not the one of a new record. */
  lifetime?: ((id: string) => Lifetime | Promise<Lifetime>) | undefined;
}

function put(
  session: Session,
  data: object,
  record: NewRecord,
  prepared: boolean,
  newTtl: number | null,
  overwrite: Overwrite,
): Promise<Written> {
  const { layout: first, row, source } = record;
  if (row[first.at.id] === undefined) {
    if (overwrite.refusal) throw overwrite.refusal;
    first.mapper.checkRequired(row);
    return insertRecord(session, record, newTtl);
  }
  const id = first.idText(row[first.at.id]);
  const partial = session.lifecycle?.edits ?? false;
  let ttl: Lifetime = newTtl;
  let exists = false;
  return session.mutate(id, {
    get ttl() {
      return ttl;
    },
    partial,
    prepared,
    source: () => (exists ? data : source?.()),
    decide(before, layout) {
      const fresh = carried(first, layout, row);
      exists = before !== null;
      if (!before) {
        if (overwrite.refusal) throw overwrite.refusal;
        if (!partial) layout.mapper.checkRequired(fresh);
        ttl = newTtl;
        return fresh;
      }
      const next = overwrite.row(before.row, fresh, layout);
      const finish = (lifetime: Lifetime) => {
        ttl = lifetime;
        return next;
      };
      const lifetime = overwrite.lifetime ? overwrite.lifetime(id) : newTtl;
      return lifetime instanceof Promise ? lifetime.then(finish) : finish(lifetime);
    },
  });
}

/** Writes `row`, after `@BeforeInsert` if only that can tell which record is meant. */
function identifyAndPut(
  session: Session,
  data: object,
  row: Row,
  ttl: number | null,
  overwrite: Overwrite,
): Promise<Written> {
  const { lifecycle, table } = session;
  const { layout } = table;
  if (row[layout.at.id] !== undefined || !lifecycle?.hooks.BeforeInsert) {
    return put(session, data, { layout, row, source: () => data }, false, ttl, overwrite);
  }
  return lifecycle.beforeInsert(layout, row, data).then((entity) => {
    const record = { layout, row: layout.mapper.createPartial(entity, row), source: () => entity };
    return put(session, data, record, true, ttl, overwrite);
  });
}

/** The row that an upsert inserts. `UNSET` and dotted keys apply to it as a patch. */
function rowToInsert({ mapper }: Layout, data: unknown, loaded: Row | undefined) {
  const entries = isRecord(data) ? Object.entries(data) : [];
  const isPatch = ([key, value]: [string, unknown]) => value === UNSET || key.includes('.');
  if (!entries.some(isPatch)) return { row: mapper.createPartial(data, loaded) };
  const row = mapper.createPartial(Object.fromEntries(entries.filter((one) => !isPatch(one))));
  const patch = mapper.patch(Object.fromEntries(entries.filter(isPatch)));
  try {
    return { row: patch(row) };
  } catch (error) {
    // A dotted key may need an object that only the stored record has.
    if (error instanceof ValidationError) return { row, refusal: error };
    throw error;
  }
}

/** Inserts a record, or changes the given fields of the one with its id. */
export function upsert(session: Session, data: object, options: unknown): Promise<Written> {
  const { table } = session;
  const ttl = startingTtl(table, options);
  const loaded = loadedRow(table, data);
  const { row, refusal } = rowToInsert(table.layout, data, loaded);
  const merge = perLayout(table.layout, ({ mapper }) => mapper.merge(data, loaded));
  // The entity's ttl starts again, unless that would end the record sooner.
  const renew = (id: string) =>
    ttl === null
      ? undefined
      : session.lifetime(id).then((left) => (left === null || (left ?? 0) > ttl ? undefined : ttl));
  return identifyAndPut(session, data, row, ttl, {
    refusal,
    row: (stored, _, layout) => merge(layout)(stored),
    lifetime: requestedTtl(table, options) === undefined ? renew : undefined,
  });
}

/** Inserts a record, or replaces every declared field of the one with its id. */
export function replace(session: Session, data: object, options: unknown): Promise<Written> {
  const { table, lifecycle } = session;
  const ttl = startingTtl(table, options);
  const { layout: first } = table;
  const entity = first.schema.name;
  if (isRecord(data) && originOf(data)?.select) {
    throw new ValidationError(
      `This ${entity} was loaded with select, so replace would lose its other fields; use save or upsert.`,
      { entity },
    );
  }
  const row = first.mapper[lifecycle?.edits ? 'createPartial' : 'create'](
    data,
    loadedRow(table, data),
  );
  return identifyAndPut(session, data, row, ttl, {
    row(stored, fresh, layout) {
      layout.mapper.links?.checkNulls(data, stored);
      // `@BeforeInsert` only fills gaps here: `@BeforeUpdate` must see the caller's own values.
      const next = copyRow(fresh);
      carried(first, layout, row).forEach((value, at) => {
        if (value !== undefined) next[at] = value;
      });
      return layout.mapper.keepUndeclared(next, stored);
    },
  });
}
