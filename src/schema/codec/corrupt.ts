import { CorruptRecordError } from '../../common/errors';
import { SCALAR_TYPES } from '../field-types/registry';
import type { FieldType } from '../types';

const FIX = 'restore the record or delete it';

/** The stored value at `path` is not of its type. */
export function malformed(path: string, kind: FieldType['kind']): CorruptRecordError {
  const expected =
    kind === 'map'
      ? 'a map'
      : kind === 'object' || kind === 'array'
        ? `an ${kind}`
        : SCALAR_TYPES[kind].description;
  return new CorruptRecordError(`The stored ${path} is not ${expected}; ${FIX}.`);
}

/** A record cannot be parsed. The parser's error is not attached, since it would quote values. */
export function unreadable(entity: string, format: string): CorruptRecordError {
  return new CorruptRecordError(`A stored record of ${entity} is not valid ${format}; ${FIX}.`);
}

export function notOneMember(path: string): CorruptRecordError {
  return new CorruptRecordError(`The stored ${path} does not hold exactly one member; ${FIX}.`);
}

export function missing(path: string): CorruptRecordError {
  return new CorruptRecordError(
    `The stored record lacks ${path}, which is required; make it optional, or ${FIX}.`,
  );
}

export function unexpectedNull(path: string): CorruptRecordError {
  return new CorruptRecordError(`The stored ${path} is null; make it nullable, or ${FIX}.`);
}

export function unstamped(entity: string): CorruptRecordError {
  return new CorruptRecordError(
    `A record of ${entity} was not written by Keywright, as it has no stamp; it can be imported with \`keywright import\`.`,
  );
}
