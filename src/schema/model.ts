import type { Class, EntitySchema } from './types';

/** What a class knows of a field and a stored schema cannot. */
export interface FieldModel {
  /** Whether a fresh instance holds a value. */
  readonly defaulted: boolean;
  /** The class of the field's object, or of its elements. */
  readonly nested?: ClassModel;
  /** The class's own enum values. The stored schema may hold more. */
  readonly values?: readonly (string | number)[];
}

export interface ClassModel {
  readonly target: Class;
  /** By property. */
  readonly fields: ReadonlyMap<string, FieldModel>;
  readonly transient: ReadonlySet<string>;
}

/** An entity's class, with the schema that it declares. */
export interface EntityModel extends ClassModel {
  readonly schema: EntitySchema;
}
