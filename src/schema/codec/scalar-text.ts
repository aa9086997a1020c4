import { scalarType } from '../field-types/registry';
import type { LeafType } from '../types';
import type { TextForm } from './types';

/** Converts one scalar to and from the text in a hash field or a structure. */
export function textForm(type: LeafType): TextForm {
  return scalarType(type).text(type);
}
