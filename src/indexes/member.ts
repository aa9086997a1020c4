/**
 * The members of ordered indexes. A member is one part for each indexed value, each closed by END,
 * and then the id's part. Each field type encodes its own parts, as text that sorts as its values do.
 * With a partition key the tenant's part comes first, or, in an index across tenants, beside the id's.
 */
import { integerOfPart, textOfPart } from '../schema/codec/sortable-text';
import { scalarType } from '../schema/field-types/registry';
import type { FieldType } from '../schema/types';

/** The part for null or unset. It sorts before every value. */
export const NULL_PART = '\x01';
/** The part for an array with no elements. */
export const EMPTY_PART = '\x01\x01';
/** Closes a part. It sorts before all that can continue one. */
export const END = '\x02';
/** The least text after `part + END + anything` is `part + PAST_END`. */
export const PAST_END = '\x03';
/** Sorts after every member. */
export const TOP = '\uE000';

/** The part for an object or JSON value, which filters compare only with null. */
const PRESENT_PART = '1';

/** The part for one row value. */
export function partOf(type: FieldType, value: unknown, folded: boolean): string {
  if (value === undefined || value === null) return NULL_PART;
  return scalarType(type)?.indexPart?.(value, folded) ?? PRESENT_PART;
}

/** Joins a tenant's part to an id's. No part of a string or an integer holds it. */
const JOIN = '\x01';

/**
 * Joins the fields of a composite id into one part. It sorts before all that can continue a field's
 * part: only an escape starts with its first character, and a digit follows that.
 */
export const KEY_SEPARATOR = '\x03!';
/** The least text after `part + KEY_SEPARATOR + anything` is `part + PAST_KEY_SEPARATOR`. */
export const PAST_KEY_SEPARATOR = '\x03"';

/** The text of an id or a tenant, given its part. */
export function keyOfPart(type: FieldType, part: string): string {
  return type.kind === 'string' ? textOfPart(part) : integerOfPart(part);
}

/** What follows the last END of a member or a sort key. */
export function lastPart(member: string): string {
  return member.slice(member.lastIndexOf(END) + 1);
}

/** How a record's member of the id index ends a member of an index across tenants. */
export function tenantLast(idPart: string): string {
  return idPart.replace(END, JOIN);
}

/** The parts of the tenant and of the id, in a member of an entity with a partition key. */
export function scopedParts(member: string): string[] {
  const last = lastPart(member);
  return last.includes(JOIN) ? last.split(JOIN) : [member.slice(0, member.indexOf(END)), last];
}
