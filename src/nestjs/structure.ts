import type { Store } from '../store';

/** How to get a typed structure from a store. `defineStructure` makes one. */
export interface StructureDefinition<S = unknown> {
  readonly create: (store: Store) => S;
}

/** The type of what a definition injects. */
export type StructureOf<D extends StructureDefinition> = ReturnType<D['create']>;

/** Makes a structure known to `forFeature` and `@InjectStructure`. */
export function defineStructure<S>(create: (store: Store) => S): StructureDefinition<S> {
  return { create };
}
