/** Row comparison, and the three-way merge of `save`: `base` was loaded, `mine` is the caller's, `theirs` is stored. */
import type { Row } from '../codec/types';
import { elementType } from '../paths';
import type { FieldSchema, FieldType } from '../types';
import { sameFields, sameValue } from './equality';
import { copyRow, elementOrigins, fallbackOf, identityOf } from './undeclared';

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
 * `mine` in the current schema's layout, with the undeclared and unknown parts of `theirs`.
 * `base` and `theirs` must be equal in their declared fields.
 */
function rebase(type: FieldType, base: unknown, mine: unknown, theirs: unknown): unknown {
  if (!mine || elementType(type).kind !== 'object') return mine;
  const [old, own, other] = [base, mine, theirs] as [Row | undefined, Row, Row | undefined];
  if (type.kind === 'array') {
    const indexInBase = new Map(old?.map((element, at) => [identityOf(element as Row), at]));
    return (own as Row[]).map((element, at) => {
      const isLoaded = elementOrigins.has(element);
      const stays = type.of.kind === 'array' || sameValue(type.of, element, old?.[at], false);
      const from = indexInBase.get(identityOf(element)) ?? (stays ? at : -1);
      // An element moved here from another record keeps its own undeclared parts.
      const keepsOwn = from < 0 && isLoaded && hasLayoutOf(type.of, element);
      const row = keepsOwn
        ? element
        : (rebase(type.of, old?.[from], element, other?.[from]) as Row);
      if (isLoaded) elementOrigins.set(row, identityOf(element));
      return row;
    });
  }
  const { fields } = type as Extract<FieldType, { kind: 'object' }>;
  const row: Row = fields.map((field, at) => {
    if (!field.undeclared) return rebase(field.type, old?.[at], own[at], other?.[at]);
    return other ? other[at] : fallbackOf(field);
  });
  if (other?.unknown !== undefined) row.unknown = other.unknown;
  return row;
}

/**
 * `row`, with the `stored` value of each field that `@BeforeInsert` turned from its `given` value
 * into that stored value. `isCandidate` picks the top-level fields to consider.
 */
export function keepNormalised(
  fields: readonly FieldSchema[],
  rows: readonly [row: Row, given: Row, hooked: Row, stored: Row],
  isCandidate: (property: string) => boolean = () => true,
): Row {
  const next = copyRow(rows[0]);
  fields.forEach(({ type, property, undeclared }, at) => {
    if (undeclared || !isCandidate(property)) return;
    const values = rows.map((row) => row[at]);
    const [value, given, hooked, stored] = values;
    if (sameValue(type, value, given, false) && sameValue(type, hooked, stored, false)) {
      next[at] = stored;
    } else if (type.kind === 'object' && values.every(Boolean)) {
      next[at] = keepNormalised(type.fields, values as [Row, Row, Row, Row]);
    }
  });
  return next;
}

/** Whether a value has as many fields as its type, at every depth. */
function hasLayoutOf(type: FieldType, value: unknown): boolean {
  if (!value) return true;
  if (type.kind === 'array')
    return (value as Row).every((element) => hasLayoutOf(type.of, element));
  if (type.kind !== 'object') return true;
  const row = value as Row;
  return (
    row.length === type.fields.length &&
    type.fields.every((one, at) => hasLayoutOf(one.type, row[at]))
  );
}

/**
 * Applies what changed from `base` to `mine` onto `theirs`. A field that changed on both sides is
 * a conflict, given as its dotted path. `base` and `mine` may have other undeclared fields.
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
      row[at] = rebase(type, base[at], mine[at], theirs[at]);
    } else {
      return { conflict: property };
    }
  }
  return { row };
}
