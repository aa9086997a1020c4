import { SchemaError } from '../../common/errors';
import { EntityKeys } from '../../engine/keys/entity-keys';
import type { Keyspace } from '../../engine/keys/keyspace';
import { partitionKeyOf } from '../../schema/partition-key';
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

/** Whether the partition key is gained, lost or changed, which gives each record another scoped id. */
export function changesKey(from: EntitySchema, to: EntitySchema): boolean {
  return partitionKeyOf(from)?.name !== partitionKeyOf(to)?.name;
}

/** Whether an entity is paused for a change of its partition key. */
export function isChangingKey(entry: {
  readonly schema: EntitySchema;
  readonly conversion?: Conversion;
}): boolean {
  return isPaused(entry.conversion) && changesKey(entry.schema, entry.conversion!.target);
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

/** The refusal of an entity that holds records from both before and after a conversion. */
export function unconvertedError(
  keyspace: Keyspace,
  schema: EntitySchema,
  partitions: readonly number[],
): SchemaError {
  const prefixes = partitions.map((number) => new EntityKeys(keyspace, schema, number).base);
  return new SchemaError(
    `A shard went back to before the last conversion of ${schema.name}, so the records under ${prefixes.join(' and ')} are in their older form; restore that shard from a later snapshot, or remove the keys that start so.`,
  );
}

/** Why a class that fitted an entity's records before a reset no longer does. */
export function lostConversion(entity: string): string {
  return `Redis was flushed or lost data, and the records of ${entity} are not in the form that this store knew: they are from an older snapshot, or a process with another version of the class has written since.`;
}

export function pausedError(entity: string): SchemaError {
  return new SchemaError(
    `${entity} is paused while its records are converted, and nothing was written; try again when store.migrate() has finished, or run it again if it was stopped.`,
  );
}
