/** The three-way merge behind `save`. */
import type { Row } from '../codec/types';
import { elementType } from '../codec/wire';
import type { FieldSchema, FieldType } from '../types';
import { sameFields, sameValue } from './equality';
import { copyRow, fallbackOf, identityOf, loadedRows } from './undeclared';

/** Whether two rows of one schema hold the same values. Unknown parts are not compared. */
export function sameRow(fields: readonly FieldSchema[], a: Row, b: Row): boolean {
  return sameFields(fields, a, b, true);
}

/** `row`, with the value of `to` in each field where it has the value of `from`. */
export function substitute(fields: readonly FieldSchema[], row: Row, from: Row, to: Row): Row {
  const next = copyRow(row);
  fields.forEach(({ type, undeclared }, at) => {
    if (undeclared || sameValue(type, from[at], to[at], false)) return;
    if (sameValue(type, row[at], from[at], false)) next[at] = to[at];
    else if (type.kind === 'object' && row[at] && from[at] && to[at]) {
      next[at] = substitute(type.fields, row[at] as Row, from[at] as Row, to[at] as Row);
    }
  });
  return next;
}

/**
 * My value, laid out for today's schema, with the undeclared and unknown parts of theirs. In their
 * declared fields, `base` and `theirs` are equal.
 */
function adopt(type: FieldType, base: unknown, mine: unknown, theirs: unknown): unknown {
  if (!mine || elementType(type).kind !== 'object') return mine;
  const [old, own, other] = [base, mine, theirs] as [Row | undefined, Row, Row | undefined];
  if (type.kind === 'array') {
    const places = new Map(old?.map((element, at) => [identityOf(element as Row), at]));
    return (own as Row[]).map((element, at) => {
      const isLoaded = loadedRows.has(element);
      const stays = type.of.kind === 'array' || sameValue(type.of, element, old?.[at], false);
      const from = places.get(identityOf(element)) ?? (stays ? at : -1);
      // An element that was loaded from another row brings its own parts.
      const keepsOwn = from < 0 && isLoaded && fits(type.of, element);
      const row = keepsOwn ? element : (adopt(type.of, old?.[from], element, other?.[from]) as Row);
      if (isLoaded) loadedRows.set(row, identityOf(element));
      return row;
    });
  }
  const { fields } = type as Extract<FieldType, { kind: 'object' }>;
  const row: Row = fields.map((field, at) => {
    if (!field.undeclared) return adopt(field.type, old?.[at], own[at], other?.[at]);
    return other ? other[at] : fallbackOf(field);
  });
  if (other?.unknown !== undefined) row.unknown = other.unknown;
  return row;
}

/** Whether a value has as many fields as its type, at every depth. */
function fits(type: FieldType, value: unknown): boolean {
  if (!value) return true;
  if (type.kind === 'array') return (value as Row).every((element) => fits(type.of, element));
  if (type.kind !== 'object') return true;
  const row = value as Row;
  return (
    row.length === type.fields.length && type.fields.every((one, at) => fits(one.type, row[at]))
  );
}

/**
 * Applies what changed from `base` to `mine` onto `theirs`. It is a conflict, named by its dotted
 * property, if they changed such a field too. `base` and `mine` may have other undeclared fields.
 */
export function merge(
  fields: readonly FieldSchema[],
  base: Row,
  mine: Row,
  theirs: Row,
): { row: Row } | { conflict: string } {
  const row = copyRow(theirs);
  for (let at = 0; at < fields.length; at++) {
    const { type, property, role, undeclared } = fields[at];
    if (undeclared || role === 'version' || role === 'updatedAt') continue;
    if (sameValue(type, base[at], mine[at], false)) continue;
    if (type.kind === 'object' && base[at] && mine[at] && theirs[at]) {
      const inner = merge(type.fields, base[at] as Row, mine[at] as Row, theirs[at] as Row);
      if ('conflict' in inner) return { conflict: `${property}.${inner.conflict}` };
      row[at] = inner.row;
    } else if (sameValue(type, base[at], theirs[at], false)) {
      row[at] = adopt(type, base[at], mine[at], theirs[at]);
    } else {
      return { conflict: property };
    }
  }
  return { row };
}
