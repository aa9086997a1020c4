import { SchemaError } from '../../common/errors';
import type { EntitySchema } from '../../schema/types';

/**
 * A rewrite of all of an entity's records. `'copy'` makes the new ones beside the old, while only
 * reads go on. Then, with the entity closed, `'clear'` removes the old and `'install'` renames the
 * new. `'discard'` follows a copy that was given up; the entity is open again by then.
 */
export interface Conversion {
  readonly phase: 'copy' | 'clear' | 'install' | 'discard';
  readonly target: EntitySchema;
  /** The version of the last transform that it applies. */
  readonly version: number;
}

export function isPaused(conversion: Conversion | undefined): boolean {
  return conversion !== undefined && conversion.phase !== 'discard';
}

export function isClosed(conversion: Conversion | undefined): boolean {
  return conversion?.phase === 'clear' || conversion?.phase === 'install';
}

/** An entry's schema and version, or those that a conversion which cannot be given up will leave. */
export function settled(entry: {
  readonly schema: EntitySchema;
  readonly version?: number;
  readonly conversion?: Conversion;
}): { schema: EntitySchema; version: number } {
  const { schema, version = 0, conversion } = entry;
  if (!conversion || !isClosed(conversion)) return { schema, version };
  return { schema: conversion.target, version: conversion.version };
}

/** A schema whose keys are where a copy is made: on the target's hashtags, under its `meta:next`. */
export function stagingOf(target: EntitySchema): EntitySchema {
  const { group, name } = target;
  return {
    ...target,
    group: group ?? name,
    name: `${group === undefined ? '' : `${name}:`}meta:next`,
  };
}

export function pausedError(entity: string): SchemaError {
  return new SchemaError(
    `${entity} is paused while its records are converted, and nothing was written; try again when store.migrate() has finished, or run it again if it was stopped.`,
  );
}
