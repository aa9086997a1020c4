import type { InjectionToken } from '@nestjs/common';
import { SchemaError } from '../common/errors';
import { RecordRepository } from '../orm/repository/record-repository';
import type { Class } from '../schema/types';
import { Store } from '../store';
import type { StructureDefinition } from './structure';

/** The name of a store that was given none. */
export const DEFAULT_STORE = 'default';

/** Tokens are symbols, since a class name could clash with another class or a token of TypeORM. */
const tokens = new WeakMap<object, Map<string, symbol>>();

function tokenOf(owner: object, label: string, store: string): symbol {
  const byStore = tokens.get(owner) ?? new Map<string, symbol>();
  const token = byStore.get(store) ?? Symbol(`Keywright ${label} in the store ${store}`);
  tokens.set(owner, byStore.set(store, token));
  return token;
}

function invalidFeature(expected: string, given: unknown): SchemaError {
  const hint = given === undefined ? '; look for a circular import' : '';
  return new SchemaError(`Expected ${expected}, but got a value of type ${typeof given}${hint}.`);
}

/** The token of a store. That of the default store is the class `Store`. */
export function getStoreToken(store = DEFAULT_STORE): InjectionToken {
  return store === DEFAULT_STORE ? Store : `Keywright store ${store}`;
}

/** The token of an entity's repository. */
export function getRepositoryToken(entity: Class, store = DEFAULT_STORE): symbol {
  if (typeof entity !== 'function') throw invalidFeature('an entity class', entity);
  if (entity.prototype instanceof RecordRepository) {
    throw new SchemaError(
      `${entity.name} is a repository, not an entity; list it in \`providers\` and inject it by its class.`,
    );
  }
  return tokenOf(entity, `repository of ${entity.name}`, store);
}

/** The token of a structure. */
export function getStructureToken(definition: StructureDefinition, store = DEFAULT_STORE): symbol {
  if (typeof definition?.create !== 'function') {
    throw invalidFeature('the result of defineStructure', definition);
  }
  return tokenOf(definition, 'structure', store);
}
