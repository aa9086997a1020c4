import type { FactoryProvider, Provider } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { Class } from '../schema/types';
import type { Store } from '../store';
import type { StructureDefinition } from './structure';
import { getRepositoryToken, getStoreToken, getStructureToken } from './tokens';

/** What `forFeature` lists: an entity class or a structure. */
export type Feature = Class | StructureDefinition;

/** The entities of one `forFeature` call. */
interface EntityListing {
  readonly store: string;
  readonly entities: readonly Class[];
}

const LISTING = Symbol('Keywright entities');

const isStructure = (feature: Feature) => typeof feature === 'object';

/** The provider of a repository or a structure. */
export function featureProvider(feature: Feature, store: string): FactoryProvider {
  const inject = [getStoreToken(store)];
  return isStructure(feature)
    ? { provide: getStructureToken(feature, store), inject, useFactory: feature.create }
    : {
        provide: getRepositoryToken(feature, store),
        inject,
        useFactory: (opened: Store) => opened.repository(feature as Class<object>),
      };
}

/** Keeps the entities in the module itself, so that only an application that imports it sees them. */
export function listingProvider(
  features: readonly Feature[],
  store: string,
): Provider<EntityListing> {
  const entities = features.filter((feature): feature is Class => !isStructure(feature));
  return { provide: LISTING, useValue: { store, entities } };
}

/** The entities that an application's modules list for one store. */
export function gatherEntities(modules: ModulesContainer, store: string): Class[] {
  return [...modules.values()].flatMap(({ providers }) => {
    const listing = providers.get(LISTING)?.instance as EntityListing | undefined;
    return listing?.store === store ? listing.entities : [];
  });
}
