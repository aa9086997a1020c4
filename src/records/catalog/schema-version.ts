/** Compares a class's `schemaVersion` with the version of the last transform that was applied. */
import { SchemaError } from '../../common/errors';
import type { EntitySchema } from '../../schema/types';

/** Why a class cannot use records at the `stored` version, if it is ahead of them. */
export function aheadProblems({ name, schemaVersion = 0 }: EntitySchema, stored = 0): string[] {
  if (schemaVersion <= stored) return [];
  return [
    `${name} has schemaVersion: ${schemaVersion}, and its records are at version ${stored}; open the store with \`migrating: true\` and run \`store.migrate({ transforms })\` with the transforms up to ${schemaVersion}.`,
  ];
}

export function isBehind({ schemaVersion = 0 }: EntitySchema, stored = 0): boolean {
  return schemaVersion < stored;
}

export function behindError(entity: string, stored = 0): SchemaError {
  return new SchemaError(
    `The records of ${entity} have had transform ${stored}, which is above the schemaVersion of this process, so it may not write them; run the newer code, or if this class expects that transform, write @Entity('${entity}', { schemaVersion: ${stored} }).`,
  );
}
