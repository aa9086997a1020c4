/**
 * The members of ordered indexes. A member is one part for each indexed value, each closed by END,
 * and then the id's part. Each field type encodes its own parts, as text that sorts as its values do.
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

/** The id, as text, at the end of a member or a sort key. */
export function idOfMember(idType: FieldType, member: string): string {
  const part = member.slice(member.lastIndexOf(END) + 1);
  return idType.kind === 'string' ? textOfPart(part) : integerOfPart(part);
}
