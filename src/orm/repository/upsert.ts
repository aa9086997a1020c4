/** `upsert` and `replace`: insert a record, or update the one that has its id. */
import { ValidationError } from '../../common/errors';
import type { Ttl } from '../../common/ttl';
import { isRecord } from '../../common/values';
import { requestedTtl, startingTtl } from '../../records/expiry/ttl';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { keepNormalised } from '../../schema/mapping/merge';
import { UNSET } from '../../schema/mapping/patch';
import type { Properties } from '../../schema/mapping/types';
import { copyRow } from '../../schema/mapping/undeclared';
import type { Session } from '../session/session';
import { rowUnder } from '../write/decide';
import type { Decision, NewRecord, Target, Written } from '../write/mutation';
import { assertOwn, withTenant } from '../write/tenancy';
import { insertRecord } from './insert';
import { loadedRow, originOf } from './origin';
import { perLayout } from './per-layout';

/** What a write does to a record that exists. */
interface OnExisting {
  /** `fresh` is the row that would have been inserted. */
  row(stored: Row, fresh: Row, layout: Layout): Row;
  /** Set if the data is valid only as an update. */
  insertError?: ValidationError | undefined;
  /** The record's ttl, if not that of a new record. Undefined keeps its deadline. */
  ttl?: ((id: string) => Promise<Ttl | undefined> | undefined) | undefined;
}

function insertOrUpdate(
  session: Session,
  data: object,
  record: NewRecord,
  prepared: boolean,
  newTtl: Ttl,
  onExisting: OnExisting,
): Promise<Written> {
  const { layout: first, row, source } = record;
  if (!first.hasId(row)) {
    if (onExisting.insertError) throw onExisting.insertError;
    first.mapper.checkRequired(row);
    first.mapper.relationProperties?.checkNulls(data, undefined);
    return insertRecord(session, record, newTtl);
  }
  const id = first.idIn(session.tenant, first.idTextOfRow(row));
  const partial = session.runtime.lifecycle?.hasBeforeHooks ?? false;
  const merge = ({ layout, before }: Target): Decision | Promise<Decision> => {
    const fresh = rowUnder(layout, record);
    if (!before) {
      if (onExisting.insertError) throw onExisting.insertError;
      layout.mapper.relationProperties?.checkNulls(data, undefined);
      if (!partial) layout.mapper.checkRequired(fresh);
      return { row: fresh, ttl: newTtl, source, partial, prepared };
    }
    const next = onExisting.row(before.row, fresh, layout);
    const withTtl = (ttl: Ttl | undefined) => ({ row: next, ttl, source: data, partial });
    const ttl = onExisting.ttl ? onExisting.ttl(id) : newTtl;
    return ttl instanceof Promise ? ttl.then(withTtl) : withTtl(ttl);
  };
  return session.mutate(id, { kind: 'merge', ttl: newTtl, source: data, merge });
}

/** Writes `row`. If it has no id, `@BeforeInsert` runs first, since the hook may make one. */
function resolveIdAndWrite(
  session: Session,
  data: object,
  row: Row,
  ttl: Ttl,
  onExisting: OnExisting,
): Promise<Written> {
  const { lifecycle, table } = session.runtime;
  const { layout } = table;
  const { tenant } = session;
  withTenant(layout, row, tenant);
  if (tenant !== undefined) assertOwn(layout, tenant, data);
  if (layout.hasId(row) || !lifecycle?.hooks.BeforeInsert) {
    return insertOrUpdate(session, data, { layout, row, source: data }, false, ttl, onExisting);
  }
  const inputs = new Set<string>();
  return lifecycle.beforeInsert(layout, row, data, inputs).then((entity) => {
    const hooked = withTenant(layout, layout.mapper.createPartial(entity, row), tenant);
    const record = { layout, row: hooked, source: entity };
    return insertOrUpdate(session, data, record, true, ttl, {
      ...onExisting,
      // A value that the hook normalises to the stored one is no change. A field that the hook
      // overwrites without reading is only an initial value, so the caller's value wins there.
      row: (stored, fresh, current) =>
        keepNormalised(
          current.schema.fields,
          [
            onExisting.row(stored, fresh, current),
            rowUnder(current, { layout, row }),
            fresh,
            stored,
          ],
          (property) => inputs.has(property),
        ),
    });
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
    if (error instanceof ValidationError) return { row, insertError: error };
    throw error;
  }
}

/** Inserts a record, or changes the given fields of the one with its id. */
export function upsert(session: Session, data: object, options: unknown): Promise<Written> {
  const { table } = session;
  const ttl = startingTtl(table, options);
  const loaded = loadedRow(table, data);
  const { row, insertError } = rowToInsert(table.layout, data, loaded);
  const merge = perLayout(table.layout, ({ mapper }) => mapper.merge(data, loaded));
  // The entity's ttl starts again, unless that would end the record sooner.
  const renew = (id: string) =>
    ttl === null
      ? undefined
      : session
          .remainingTtl(id)
          .then((left) => (left === null || (left ?? 0) > ttl ? undefined : ttl));
  return resolveIdAndWrite(session, data, row, ttl, {
    insertError,
    row: (stored, _, layout) => merge(layout)(stored),
    ttl: requestedTtl(table, options) === undefined ? renew : undefined,
  });
}

/** Inserts a record, or replaces every declared field of the one with its id. */
export function replace(session: Session, data: object, options: unknown): Promise<Written> {
  const { table, lifecycle } = session.runtime;
  const ttl = startingTtl(table, options);
  const { layout: first } = table;
  const entity = first.schema.name;
  if (isRecord(data) && originOf(data)?.select) {
    throw new ValidationError(
      `This ${entity} was loaded with select, so replace would lose its other fields; use save or upsert.`,
      { entity },
    );
  }
  const loaded = loadedRow(table, data);
  const hooked = lifecycle?.hasBeforeHooks;
  // A hook, or the stored record, may supply a required field.
  const row = first.mapper[hooked || first.mapper.hidden ? 'createPartial' : 'create'](
    data,
    loaded,
  );
  return resolveIdAndWrite(session, data, row, ttl, {
    row(stored, fresh, layout) {
      layout.mapper.relationProperties?.checkNulls(data, stored);
      // `@BeforeInsert` only fills omitted fields here: `@BeforeUpdate` must see the caller's values.
      const next = copyRow(fresh);
      const { mapper } = layout;
      // Only a row that was made from `data` tells which hidden fields that leaves out.
      const given =
        mapper.hidden && layout !== first
          ? mapper.createPartial(data, loaded)
          : rowUnder(layout, { layout: first, row });
      given.forEach((value, at) => {
        const { property } = layout.schema.fields[at];
        if ((data as Properties)[property] !== undefined) next[at] = value;
      });
      const { deletedAt } = layout.at;
      if (deletedAt >= 0) next[deletedAt] = stored[deletedAt];
      const whole = mapper.hidden?.keepInReplaced(next, stored, data, given) ?? next;
      if (mapper.hidden && !hooked) mapper.checkRequired(whole);
      return mapper.keepUndeclared(whole, stored);
    },
  });
}
