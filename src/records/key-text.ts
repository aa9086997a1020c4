/** The text of one key field's value, or of a tenant. */
import type { Id } from '../common/id';
import type { FieldType } from '../schema/types';

/** An id or a tenant in the form of its type, given its text. */
export function keyValue({ kind }: FieldType, text: string): Id {
  return kind === 'string' ? text : kind === 'bigint' ? BigInt(text) : Number(text);
}

export function isKeyText({ kind }: FieldType, text: string): boolean {
  if (kind === 'string') return true;
  return /^(0|-?[1-9]\d*)$/.test(text) && (kind === 'bigint' || Number.isSafeInteger(Number(text)));
}
