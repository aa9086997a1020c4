/** Row comparison, and the three-way merge of `save`: `base` was loaded, `mine` is the caller's, `theirs` is stored. */
import { ConflictError } from '../../common/errors';
import type { Entries, Row } from '../codec/types';
import { elementType, entryField } from '../paths';
import type { FieldSchema, FieldType, ObjectType } from '../types';
import { declaredMemberAt, haveSameFields } from '../unions';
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
    else if (haveSameFields(type, [row[at], from[at], to[at]])) {
      next[at] = substitute(type.fields, row[at] as Row, from[at] as Row, to[at] as Row);
    } else if (type.kind === 'map' && row[at] && from[at] && to[at]) {
      const maps = [row[at], from[at], to[at]] as Entries[];
      const entries = new Map(maps[0]);
      for (const key of new Set([...maps[1].keys(), ...maps[2].keys()])) {
        const [held, shown, stored] = maps.map((map) => [map.get(key)]);
        const [value] = substitute([entryField(fields[at], type)], held, shown, stored);
        if (value === undefined) entries.delete(key);
        else entries.set(key, value);
      }
      next[at] = entries;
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
  if (type.kind === 'map') {
    const [old, other] = [base, theirs] as (Entries | null | undefined)[];
    const entries = new Map(mine as Entries);
    for (const [key, value] of entries) {
      entries.set(key, rebaseEntry(type.of, old?.get(key), value, other?.get(key)));
    }
    return entries;
  }
  if (type.kind === 'object' && type.union && !haveSameFields(type, [mine, theirs])) {
    // A member replaces the one that was there, with all its undeclared parts.
    if (declaredMemberAt(type, mine as Row) < 0) return movedMember(type, mine as Row);
    base = theirs = undefined;
  }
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
  const { fields } = type as ObjectType;
  const row: Row = fields.map((field, at) => {
    if (!field.undeclared) return rebase(field.type, old?.[at], own[at], other?.[at]);
    return other ? other[at] : fallbackOf(field);
  });
  if (other?.unknown !== undefined) row.unknown = other.unknown;
  return row;
}

/** As `rebase`, for a map's value. One that was loaded under another key keeps its own parts. */
function rebaseEntry(type: FieldType, base: unknown, mine: unknown, theirs: unknown): unknown {
  return hasMoved(base, mine) && hasLayoutOf(type, mine) ? mine : rebase(type, base, mine, theirs);
}

function hasMoved(base: unknown, mine: unknown): boolean {
  const origin = elementOrigins.get(mine as Row);
  return origin !== undefined && origin !== identityOf(base as Row);
}

/** An undeclared member in a new place. Only its own row has its values, so that must still fit. */
function movedMember(type: ObjectType, row: Row): Row {
  if (hasLayoutOf(type, row)) return row;
  throw new ConflictError(
    'The stored schema has changed since an UnknownMember was loaded; load its record again.',
  );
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
    } else if (haveSameFields(type, values)) {
      next[at] = keepNormalised(type.fields, values as [Row, Row, Row, Row]);
    }
  });
  return next;
}

/** Whether a value has as many fields as its type, at every depth. */
function hasLayoutOf(type: FieldType, value: unknown): boolean {
  if (!value) return true;
  if (type.kind === 'array' || type.kind === 'map')
    return [...(value as Row | Entries).values()].every((element) => hasLayoutOf(type.of, element));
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
    const merged = mergeValue(type, base[at], mine[at], theirs[at]);
    if ('conflict' in merged) return { conflict: property + merged.conflict };
    row[at] = merged.value;
  }
  return { row };
}

/** A conflict is the rest of its path, with a dot before each property. */
type Merged = { value: unknown } | { conflict: string };

/** Merges a value that the caller has changed. */
function mergeValue(type: FieldType, base: unknown, mine: unknown, theirs: unknown): Merged {
  if (haveSameFields(type, [base, mine, theirs])) {
    const inner = merge(type.fields, base as Row, mine as Row, theirs as Row);
    return 'conflict' in inner ? { conflict: `.${inner.conflict}` } : { value: inner.row };
  }
  if (type.kind === 'map' && mine && (theirs || !base)) {
    const [old, other] = [base ?? new Map(), theirs ?? new Map()] as Entries[];
    return mergeEntries(type.of, old, mine as Entries, other);
  }
  if (sameValue(type, base, theirs, false)) return { value: rebase(type, base, mine, theirs) };
  if (type.kind === 'array' && type.set && mine && theirs) {
    return mergeSets((base ?? []) as unknown[], mine as unknown[], theirs as unknown[]);
  }
  return { conflict: '' };
}

/** A conflict names only the map, since its keys are data. */
function mergeEntries(type: FieldType, base: Entries, mine: Entries, theirs: Entries): Merged {
  const entries = new Map(theirs);
  for (const key of new Set([...base.keys(), ...mine.keys()])) {
    const [old, own, other] = [base.get(key), mine.get(key), theirs.get(key)];
    if (sameValue(type, old, own, false)) continue;
    const merged =
      hasMoved(old, own) && sameValue(type, old, other, false)
        ? { value: rebaseEntry(type, old, own, other) }
        : mergeValue(type, old, own, other);
    if ('conflict' in merged) return { conflict: '' };
    if (merged.value === undefined) entries.delete(key);
    else entries.set(key, merged.value);
  }
  return { value: entries };
}

/** Makes the caller's additions and removals in the stored set. Objects have no identity to go by. */
function mergeSets(base: unknown[], mine: unknown[], theirs: unknown[]): Merged {
  if ([...base, ...mine, ...theirs].some((one) => typeof one === 'object')) return { conflict: '' };
  const [old, own] = [new Set(base), new Set(mine)];
  const kept = theirs.filter((one) => own.has(one) || !old.has(one));
  return { value: [...new Set([...kept, ...mine.filter((one) => !old.has(one))])] };
}
