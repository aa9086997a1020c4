import { scalarType } from '../../schema/field-types/registry';
import type { InputFormat } from '../../schema/field-types/scalar-type';
import type { LeafType } from '../../schema/types';
import { refuse, type ValidationContext } from '../../schema/validation-context';
import { parseExactJson } from './exact-json';

/** Parses imported or command-line text into a user's value. Ambiguous text is refused. */
export function parseScalar(
  context: ValidationContext,
  type: LeafType,
  text: string,
  format: InputFormat,
): unknown {
  const scalar = scalarType(type);
  if (scalar.parseInput) return scalar.parseInput(context, text, format, type);
  const json = parseExactJson(text);
  return json === undefined ? refuse(context, 'is not JSON', text) : json;
}
