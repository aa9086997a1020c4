import { isRecord } from '../../common/values';
import { SCALAR_TYPES } from '../field-types/registry';
import type { Class, ScalarKind } from '../types';
import { CompositeType } from './composite-types';
import { FIELD_RULES, isPropertyName, isStoredName } from './options';
import { allDecorators } from './registry';

/** The outermost level of a `type` option. */
export type TypeOption =
  | { readonly kind: ScalarKind }
  | { readonly kind: 'decimal' }
  | { readonly kind: 'enum'; readonly values: readonly (string | number)[] }
  | { readonly kind: 'class'; readonly target: Class }
  | { readonly kind: 'array' | 'set' | 'map' | 'record'; readonly of: unknown }
  | { readonly kind: 'union'; readonly members: readonly MemberOption[] }
  | { readonly kind: 'invalid'; readonly reason: string };

export interface MemberOption {
  readonly name: string;
  readonly target: Class;
  readonly tag: number;
}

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

function readUnion(option: unknown): TypeOption {
  const members: MemberOption[] = [];
  for (const [name, member] of Object.entries(isRecord(option) ? option : {})) {
    const {
      type,
      tag = members.length + 1,
      ...rest
    } = isRecord(member) ? member : { type: member, tag: undefined };
    const read = readTypeOption(type);
    const wrong = (text: string) => invalid(`has the member ${name}, which ${text}`);
    if (!isPropertyName(name) || !isStoredName(name))
      return wrong('has a reserved name, a leading _ or a dot; rename it');
    if (!FIELD_RULES.tag[0](tag) || Object.keys(rest).length > 0)
      return wrong('is not valid; write () => Class, or { type: () => Class, tag: 1 }');
    if (read.kind === 'invalid') return wrong(read.reason);
    if (read.kind !== 'class')
      return wrong('is not a class; put its value in a class of one field');
    const twin = members.find(({ target }) => target === read.target);
    if (twin)
      return wrong(`has the class of ${twin.name}; give each member its own, such as a subclass`);
    members.push({ name, target: read.target, tag: tag as number });
  }
  if (members.length > 0) return { kind: 'union', members };
  return invalid('has a oneOf with no members; write it like oneOf({ card: () => Card })');
}

const COMPOSITE_HINTS = new Map<unknown, string>([
  [Map, 'mapOf(String)'],
  [Set, 'setOf(String)'],
]);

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
  if (type instanceof CompositeType) {
    const { kind, of } = type as CompositeType<'set' | 'map' | 'record' | 'union'>;
    return kind === 'union' ? readUnion(of) : { kind, of };
  }
  const hint = COMPOSITE_HINTS.get(type);
  if (hint) return invalid(`needs the type of its values; give one, like { type: ${hint} }`);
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
