import { LimitError, ValidationError } from '../../common/errors';
import type { Policy } from '../../common/policy';

/** The place in an entity at which a value is checked. */
export interface Site {
  readonly entity: string;
  /** Dotted properties; empty for the record itself. */
  readonly path: string;
  readonly policy: Policy;
}

/** The place of a property of the object at `site`. */
export function inside(site: Site, property: string): Site {
  return { ...site, path: site.path ? `${site.path}.${property}` : property };
}

/** A place as messages name it. A path from a user's input may be of any length. */
export function nameOf({ entity, path }: Site): string {
  return path ? `${entity}.${path.slice(0, 200)}` : entity;
}

/** Throws the `ValidationError` whose message is the place and then `text`. */
export function refuse(site: Site, text: string, value?: unknown): never {
  const details = { entity: site.entity, field: site.path || undefined, value };
  throw new ValidationError(`${nameOf(site)} ${text}.`, details);
}

/** The error for a value that nests past the policy's limit. */
export function tooDeep(site: Site): LimitError {
  return new LimitError(
    `${nameOf(site)} nests over ${site.policy.maxDepth} levels; flatten it, or raise policy.maxDepth.`,
  );
}
