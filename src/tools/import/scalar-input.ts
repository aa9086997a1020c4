import { scalarType } from '../../schema/field-types/registry';
import type { InputFormat } from '../../schema/field-types/scalar-type';
import { refuse, type Site } from '../../schema/mapping/site';
import type { LeafType } from '../../schema/types';
import { parseExactJson } from './exact-json';

/** Parses imported or command-line text into a user's value. Ambiguous text is refused. */
export function scalarOf(
  context: Site,
  type: LeafType,
  text: string,
  format: InputFormat,
): unknown {
  const scalar = scalarType(type);
  if (scalar.parseInput) return scalar.parseInput(context, text, format, type);
  const json = parseExactJson(text);
  return json === undefined ? refuse(context, 'is not JSON', text) : json;
}
