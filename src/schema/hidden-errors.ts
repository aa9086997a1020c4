/** Keeps the values of hidden fields out of the errors of a repository's calls. */
import { InsertManyError, ValidationError } from '../common/errors';
import { holdsHidden } from './hidden';
import { resolvePath } from './paths';
import type { EntitySchema } from './types';

/** Whether an error's `value` is, or could hold, that of a hidden field. */
function mayBeHidden({ fields }: EntitySchema, { field, value }: ValidationError): boolean {
  const path = field === undefined ? undefined : resolvePath(fields, field, 'property');
  // An object may be a whole entity or filter, even where a plain value was expected.
  if (typeof value === 'object' && value !== null && !(value instanceof Date)) return true;
  return path ? path.hidden === true || holdsHidden(path.field) : field !== undefined;
}

/** Removes such a `value` from an error, and from those of the rows of an `insertMany`. */
export function dropHiddenValues(schema: EntitySchema, error: unknown): void {
  if (error instanceof InsertManyError) {
    for (const outcome of error.outcomes) {
      if (outcome.status === 'rejected') dropHiddenValues(schema, outcome.reason);
    }
  } else if (error instanceof ValidationError && error.entity === schema.name) {
    if (!mayBeHidden(schema, error)) return;
    Reflect.deleteProperty(error, 'value');
    // What a transformer threw may quote the value. A validator's issues have been redacted.
    if (!Array.isArray(error.cause)) Reflect.deleteProperty(error, 'cause');
  }
}

/** Runs a call on an entity that has hidden fields. */
export async function hidingValues<R>(schema: EntitySchema, call: () => Promise<R>): Promise<R> {
  try {
    return await call();
  } catch (error) {
    dropHiddenValues(schema, error);
    throw error;
  }
}
