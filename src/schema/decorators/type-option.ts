import { SCALAR_TYPES } from '../field-types/registry';
import type { Class, ScalarKind } from '../types';
import { allDecorators } from './registry';

/** The outermost level of a `type` option. */
export type TypeOption =
  | { readonly kind: ScalarKind }
  | { readonly kind: 'decimal' }
  | { readonly kind: 'enum'; readonly values: readonly (string | number)[] }
  | { readonly kind: 'class'; readonly target: Class }
  | { readonly kind: 'array'; readonly of: unknown }
  | { readonly kind: 'invalid'; readonly reason: string };

const OPTIONS = Object.entries(SCALAR_TYPES).flatMap(([kind, { option }]) =>
  option ? { ...option, kind: kind as ScalarKind } : [],
);
const KINDS = new Map(OPTIONS.map(({ value, kind }) => [value, kind]));

/** Fake timers replace the global `Date`. Jest and Sinon mark theirs `isFake`, node:test `isMock`. */
function scalarKind(type: unknown): ScalarKind | undefined {
  const isDate =
    typeof type === 'function' &&
    (type === Date || 'isFake' in type || 'isMock' in type) &&
    typeof (type as DateConstructor).UTC === 'function';
  return isDate ? 'date' : KINDS.get(type);
}

const CHOICES = `use ${OPTIONS.map(({ label }) => label).join(', ')}, an enum, () => NestedClass or [type]`;

const invalid = (reason: string): TypeOption => ({ kind: 'invalid', reason });

function readEnum(members: Record<string, unknown>): TypeOption {
  // A numeric TypeScript enum also maps each number back to its name.
  const isReverse = (key: string, value: unknown) =>
    typeof value === 'string' && typeof members[value] === 'number' && `${members[value]}` === key;
  const entries = Object.entries(members).filter(([key, value]) => !isReverse(key, value));
  const values = [...new Set(entries.map(([, value]) => value))];
  const usable =
    values.length > 0 &&
    values.every((value) => typeof value === 'string' || Number.isFinite(value));
  return usable
    ? { kind: 'enum', values: values as (string | number)[] }
    : invalid('has an enum that is not a set of strings or numbers; fix its members');
}

/** Whether a `type` option is a function that gives the type, as `() => Contact` does. */
export function isThunk(type: unknown): type is () => unknown {
  if (typeof type !== 'function' || scalarKind(type)) return false;
  // Only a class or a built-in has a prototype that cannot be replaced.
  const prototype = Object.getOwnPropertyDescriptor(type, 'prototype');
  return !prototype || (prototype.writable === true && allDecorators(type as Class).length === 0);
}

/** Reads a `type` option, or an emitted type. */
export function readTypeOption(option: unknown): TypeOption {
  let type = option;
  try {
    if (isThunk(type)) type = type();
  } catch (error) {
    return invalid(`has a type function that throws (${String(error)}); ${CHOICES}`);
  }
  const kind = scalarKind(type);
  if (kind) return { kind };
  if (Array.isArray(type)) {
    if (type.length > 1 && type.every((one) => ['string', 'number'].includes(typeof one))) {
      return invalid("has a list of values as its type; give an enum object, like { red: 'red' }");
    }
    return type.length === 1
      ? { kind: 'array', of: type[0] }
      : invalid('has an array type without exactly one element type; write it like [String]');
  }
  if (typeof type === 'object' && type !== null) return readEnum(type as Record<string, unknown>);
  if (typeof type !== 'function') return invalid(`has a type that is not known; ${CHOICES}`);
  return allDecorators(type as Class).length > 0
    ? { kind: 'class', target: type as Class }
    : invalid(`has the type ${type.name}, which has no @Field; decorate its fields, or ${CHOICES}`);
}
