import type { Row } from './codec/types';
import type { ElementType, FieldSchema, FieldType } from './types';

/** The way from a row to one of its fields, at any depth. */
export interface FieldPath {
  readonly positions: readonly number[];
  readonly field: FieldSchema;
  /** The leaf's type; for an array, its elements'. */
  readonly type: FieldType;
  /** Whether it ends in, or passes through, an array. */
  readonly many: boolean;
  /** Set if it ends in, or passes through, a hidden field. */
  readonly hidden?: true;
  /** Dotted properties. */
  readonly property: string;
  /** Dotted stored names. */
  readonly name: string;
  /** For each position, how many levels of array its field has. */
  readonly arrays: readonly number[];
}

/** The type of the values inside any arrays. */
export function elementType(type: FieldType): ElementType {
  return type.kind === 'array' ? elementType(type.of) : type;
}

/** The fields of a type's object, or of its elements; none for other types. */
export function nestedFields(type: FieldType): readonly FieldSchema[] {
  const element = elementType(type);
  return element.kind === 'object' ? element.fields : [];
}

/** The same levels of array around another element type. */
export function withElement(type: FieldType, element: FieldType): FieldType {
  return type.kind === 'array' ? { kind: 'array', of: withElement(type.of, element) } : element;
}

/** How many levels of array a type has. */
export function arrayDepth(type: FieldType): number {
  return type.kind === 'array' ? 1 + arrayDepth(type.of) : 0;
}

/** Finds a dotted path. By property, it never finds an undeclared field. */
export function resolvePath(
  fields: readonly FieldSchema[],
  dotted: string,
  by: 'property' | 'name',
): FieldPath | undefined {
  const positions: number[] = [];
  const steps: FieldSchema[] = [];
  let level = fields;
  for (const part of dotted.split('.')) {
    const position = level.findIndex(
      (one) => one[by] === part && (by === 'name' || !one.undeclared),
    );
    if (position < 0) return undefined;
    positions.push(position);
    steps.push(level[position]);
    level = nestedFields(level[position].type);
  }
  const field = steps[steps.length - 1];
  const arrays = steps.map((step) => arrayDepth(step.type));
  return {
    positions,
    field,
    type: elementType(field.type),
    many: arrays.some((depth) => depth > 0),
    property: steps.map((step) => step.property).join('.'),
    name: steps.map((step) => step.name).join('.'),
    arrays,
    ...(steps.some((step) => step.hidden) && { hidden: true }),
  };
}

/** The value at a path that is not `many`; undefined if a parent is unset or null. */
export function valueAt(row: Row, { positions }: FieldPath): unknown {
  let value = row[positions[0]];
  for (let step = 1; step < positions.length; step++) {
    if (value === undefined || value === null) return undefined;
    value = (value as Row)[positions[step]];
  }
  return value;
}

/** Every value at a path, in order, with repeats. Unset and null ones are left out. */
export function valuesAt(row: Row, { positions, arrays }: FieldPath): unknown[] {
  const found: unknown[] = [];
  const visit = (value: unknown, step: number, depth: number): void => {
    if (value === undefined || value === null) return;
    if (depth > 0) for (const element of value as unknown[]) visit(element, step, depth - 1);
    else if (step === positions.length) found.push(value);
    else visit((value as Row)[positions[step]], step + 1, arrays[step]);
  };
  visit(row, 0, 0);
  return found;
}
