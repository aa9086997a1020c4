/** The part of the Standard Schema interface that is used here. */
export interface StandardSchema {
  readonly '~standard': {
    readonly validate: (value: unknown) => StandardResult | Promise<StandardResult>;
  };
}

type StandardResult = {
  readonly value?: unknown;
  readonly issues?: readonly unknown[] | undefined;
};

/** A Standard Schema, or a function that gives a list of issues, as class-validator's `validate`. */
export type Validator =
  | StandardSchema
  | ((entity: never) => readonly unknown[] | void | Promise<readonly unknown[] | void>);

export const VALIDATOR = "a Standard Schema, or a function such as class-validator's validate";

export function isStandardSchema(value: unknown): value is StandardSchema {
  return typeof (value as Partial<StandardSchema> | null)?.['~standard']?.validate === 'function';
}

export function isValidator(value: unknown): value is Validator {
  return isStandardSchema(value) || typeof value === 'function';
}
