/**
 * The values of hidden fields, kept beside the objects that they were taken from. No spread or
 * serialiser can reach them there, and a write of the object still has them.
 */
import type { FieldMapping } from './shape';
import type { Properties } from './types';

/** What is known of the hidden fields of one entity or nested object. */
export interface HiddenState {
  /** Whether it was made from a row. Any other object may be a copy that never had the fields. */
  readonly loaded: boolean;
  /** The values that were taken out of it, by property. */
  readonly concealed?: ReadonlyMap<string, unknown>;
  /** The dotted properties that led to it then. Unset under an array, whose elements move. */
  readonly path?: string | undefined;
  /** For an entity, the dotted properties that its `select` named. */
  readonly revealed?: ReadonlySet<string> | undefined;
}

export const hiddenStates = new WeakMap<object, HiddenState>();

/** The state of an object that was just made from a row. */
export const LOADED: HiddenState = { loaded: true };

/** A field's value in an object, concealed or not. Assigning `undefined` removes a concealed one. */
export function fieldValue(object: object, { property, hidden }: FieldMapping): unknown {
  const value = (object as Properties)[property];
  if (!hidden || value !== undefined || Object.hasOwn(object, property)) return value;
  return hiddenStates.get(object)?.concealed?.get(property);
}

/** Whether an object has had a hidden field, so that the lack of a value means that it is unset. */
export function knowsField(object: object, property: string): boolean {
  const state = hiddenStates.get(object);
  return state !== undefined && (state.loaded || !!state.concealed?.has(property));
}

/**
 * Whether an object that is written to `path` says nothing of a hidden field, so that the stored
 * value stays. One that was loaded from another path brings its own value.
 */
export function omitsField(object: object, property: string, path: string): boolean {
  if ((object as Properties)[property] !== undefined) return false;
  if (!knowsField(object, property)) return true;
  const state = hiddenStates.get(object)!;
  return (
    state.path === path && !!state.concealed?.has(property) && !Object.hasOwn(object, property)
  );
}
