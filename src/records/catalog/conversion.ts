import { SchemaError } from '../../common/errors';
import type { EntitySchema } from '../../schema/types';

/**
 * A rewrite of all of an entity's records, in phases:
 * - `'copy'` stages the new records beside the old. Writes are paused, and reads go on.
 * - `'clear'` removes the old records, and `'install'` renames the new. Both refuse reads too.
 * - `'discard'` removes a copy that was abandoned. The entity is in use again by then.
 */
export interface Conversion {
  readonly phase: 'copy' | 'clear' | 'install' | 'discard';
  readonly target: EntitySchema;
  /** The version of the last transform that it applies. */
  readonly version: number;
}

/** Whether writes are refused. */
export function isPaused(conversion: Conversion | undefined): boolean {
  return conversion !== undefined && conversion.phase !== 'discard';
}

/** Whether reads are refused too. From then on the conversion cannot be abandoned. */
export function isClosed(conversion: Conversion | undefined): boolean {
  return conversion?.phase === 'clear' || conversion?.phase === 'install';
}

/** An entry's schema and version; those of the target once a conversion cannot be abandoned. */
export function effectiveSchema(entry: {
  readonly schema: EntitySchema;
  readonly version?: number;
  readonly conversion?: Conversion;
}): { schema: EntitySchema; version: number } {
  const { schema, version = 0, conversion } = entry;
  if (!conversion || !isClosed(conversion)) return { schema, version };
  return { schema: conversion.target, version: conversion.version };
}

export function pausedError(entity: string): SchemaError {
  return new SchemaError(
    `${entity} is paused while its records are converted, and nothing was written; try again when store.migrate() has finished, or run it again if it was stopped.`,
  );
}
