import type { EntityKeys } from './entity-keys';

/** A partition's marker, which names the primary on which the entity's claims were last whole. */
export function markerKey({ meta }: EntityKeys): string {
  return `${meta}primary`;
}
