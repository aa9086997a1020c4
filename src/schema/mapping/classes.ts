/** Which classes' instances may stand for a declared class. A record does not store its class. */
import { allDecorators, ownDecorators } from '../decorators/registry';
import type { Class } from '../types';
import { refuse, type ValidationContext } from '../validation-context';

/** The class of an instance; undefined for a plain object, from any realm. */
export function classOf(value: object): Class | undefined {
  const prototype = Object.getPrototypeOf(value) as { constructor?: unknown } | null;
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return undefined;
  return Object.hasOwn(prototype, 'constructor') ? (prototype.constructor as Class) : undefined;
}

/** Whether a value's class is another copy of `target`, as after a hot reload. */
export function isOfReloaded(target: Class, value: object): boolean {
  const own = classOf(value);
  return own?.name === target.name && !(value instanceof target) && allDecorators(own).length > 0;
}

/** The cause and the fix, for a message about an instance of a reloaded class. */
export function reloadAdvice({ name }: Class): string {
  return `the class ${name} was evaluated twice, as a hot reload does, and the store has the other copy; close the store and open it again with the new class`;
}

/** Whether a value is of another class with Keywright's decorators. A DTO has none. */
export function isOfOtherModel(target: Class, value: object): boolean {
  const own = classOf(value);
  return !!own && own !== target && own.name !== target.name && allDecorators(own).length > 0;
}

/** Refuses an instance that would lose its class by being stored as a `target`. */
export function checkClass(
  context: ValidationContext,
  target: Class,
  value: object,
  isRoot: boolean,
): void {
  const own = classOf(value);
  if (!own || own === target) return;
  const isSubclass = value instanceof target;
  // Top-level input may be a DTO that extends the entity, or another entity that is being copied.
  const loses = isRoot
    ? isSubclass && ownDecorators(own).length > 0
    : isSubclass || isOfOtherModel(target, value);
  if (!loses) return;
  const fix = isRoot
    ? `use the repository of ${own.name}`
    : `give ${own.name} a field or structure of its own`;
  refuse(
    context,
    `was given an instance of ${own.name}, which would load as ${target.name}; ${fix}, or pass a plain object`,
  );
}
