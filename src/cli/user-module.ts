import { accessSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { SchemaError, ValidationError } from '../common/errors';
import type { Context } from '../engine/context';
import { Table } from '../records/table';
import { buildEntities } from '../schema/build/entities';
import { ownDecorators } from '../schema/decorators/registry';
import type { EntityModel } from '../schema/model';
import type { Class } from '../schema/types';
import type { Transform } from '../tools/migrate/types';
import { installIndexHooks } from '../tools/migrate/index-hooks';

/** What a user's compiled module exports. */
export interface UserModule {
  readonly models: readonly EntityModel[];
  readonly transforms: readonly Transform[];
}

type Exports = Record<string, unknown>;

const isEntity = (value: unknown): value is Class =>
  typeof value === 'function' &&
  ownDecorators(value as Class).some(({ decorator }) => decorator === 'Entity');

async function exportsOf(file: string): Promise<Exports> {
  try {
    accessSync(file);
    const loaded = (await import(pathToFileURL(file).href)) as Exports;
    return { ...(loaded.default as Exports | undefined), ...loaded };
  } catch (cause) {
    const message = `Cannot load ${file}; give a compiled JavaScript module. ${(cause as Error).message}`;
    throw new ValidationError(message, { cause });
  }
}

/** Takes the entity classes that a module exports, singly or in arrays, and its `transforms`. */
export async function loadModule(file: string): Promise<UserModule> {
  const exported = await exportsOf(file);
  const classes = Object.values(exported).flat().filter(isEntity);
  if (classes.length === 0) {
    throw new ValidationError(
      `${file} exports no @Entity class. If it does, run the keywright command of its own project, with npx.`,
    );
  }
  const { transforms = [] } = exported;
  if (!Array.isArray(transforms))
    throw new ValidationError(`transforms in ${file} is not an array.`);
  return { models: buildEntities(classes), transforms: transforms as Transform[] };
}

/** Unopened tables for the named classes of a module, or for all. */
export function tablesOf(
  context: Context,
  { models }: UserModule,
  names: readonly string[],
): Table[] {
  const known = models.map(({ schema }) => schema.name);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new SchemaError(`The module has no entity ${unknown}; use one of ${known.join(', ')}.`);
  }
  return models
    .filter(({ schema }) => names.length === 0 || names.includes(schema.name))
    .map((model) => {
      const table = new Table(context, model.schema, model);
      installIndexHooks(table);
      return table;
    });
}
