import { Inject } from '@nestjs/common';
import type { Class } from '../schema/types';
import type { StructureDefinition } from './structure';
import { getRepositoryToken, getStoreToken, getStructureToken } from './tokens';

type Injector = PropertyDecorator & ParameterDecorator;

/** Injects a store, by default the one that has no name. */
export function InjectStore(store?: string): Injector {
  return Inject(getStoreToken(store));
}

/** Injects the repository of an entity that the module lists in `forFeature`. */
export function InjectRepository(entity: Class, store?: string): Injector {
  return Inject(getRepositoryToken(entity, store));
}

/** Injects a structure that the module lists in `forFeature`. */
export function InjectStructure(definition: StructureDefinition, store?: string): Injector {
  return Inject(getStructureToken(definition, store));
}
