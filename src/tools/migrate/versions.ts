/** Checks that transforms lead from the stored version to the class's, and no further. */
import { SchemaError } from '../../common/errors';
import { behindError, isBehind } from '../../records/catalog/schema-version';
import type { EntitySchema } from '../../schema/types';
import type { Transform } from './types';

/** `transforms` are the entity's, in order. */
export function assertExpected(declared: EntitySchema, transforms: readonly Transform[]): void {
  const { name, schemaVersion = 0 } = declared;
  const last = transforms.at(-1)?.version ?? 0;
  if (last <= schemaVersion) return;
  throw new SchemaError(
    `The transform ${last} of ${name} is above the class's schemaVersion, which is ${schemaVersion}; write @Entity('${name}', { schemaVersion: ${last} }) on the class that expects its result.`,
  );
}

export function assertReachable(
  declared: EntitySchema,
  transforms: readonly Transform[],
  stored = 0,
): void {
  const { name, schemaVersion = 0 } = declared;
  if (isBehind(declared, stored)) throw behindError(name, stored);
  if (schemaVersion === stored || schemaVersion === transforms.at(-1)?.version) return;
  throw new SchemaError(
    `${name} has schemaVersion: ${schemaVersion}, its records are at version ${stored}, and no transform has the version ${schemaVersion}; add { entity, version: ${schemaVersion}, up } to \`transforms\`, an option of store.migrate() or an export of the --module.`,
  );
}
