import { LimitError, ValidationError } from '../common/errors';
import type { Policy } from '../common/policy';

/** The context in which a value is validated: its entity, its field and the policy's limits. */
export interface ValidationContext {
  readonly entity: string;
  /** Dotted properties; empty for the record itself. */
  readonly path: string;
  readonly policy: Policy;
}

/** The context of a property of the current object. */
export function inside(context: ValidationContext, property: string): ValidationContext {
  return { ...context, path: context.path ? `${context.path}.${property}` : property };
}

/** The field as messages name it. The path is truncated, since it may come from user input. */
export function nameOf({ entity, path }: ValidationContext): string {
  return path ? `${entity}.${path.slice(0, 200)}` : entity;
}

/** Throws the `ValidationError` whose message is the field's name followed by `text`. */
export function refuse(context: ValidationContext, text: string, value?: unknown): never {
  const details = { entity: context.entity, field: context.path || undefined, value };
  throw new ValidationError(`${nameOf(context)} ${text}.`, details);
}

/** The error for a value that nests past the policy's limit. */
export function tooDeep(context: ValidationContext): LimitError {
  return new LimitError(
    `${nameOf(context)} nests over ${context.policy.maxDepth} levels; flatten it, or raise policy.maxDepth.`,
  );
}
