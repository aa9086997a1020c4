/**
 * While a unique index is dropped and built again under a new definition, a stand-in holds the claims
 * of that definition, so that there is no moment at which a duplicate is accepted.
 */
import type { IndexSchema } from '../schema/types';

/** No declared index can have `~` in its name. */
const SUFFIX = '~next';

export function standInName(name: string): string {
  return name + SUFFIX;
}

export function standInFor(index: IndexSchema): IndexSchema {
  return { ...index, name: standInName(index.name), ordered: false };
}

/** The name by which users know an index, or the one that it stands in for. */
export function declaredName(name: string): string {
  return name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : name;
}
