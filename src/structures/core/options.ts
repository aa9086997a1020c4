/** The options that structures share, and the checks on a call's own. */
import { LimitError, ValidationError } from '../../common/errors';
import { MAX_ELEMENTS } from '../../common/policy';
import type { TypeSpec } from '../../schema/decorators/fields';
import { ENTITY_RULES, FIELD_RULES, isTagName, type Rules } from '../../schema/decorators/options';

export interface GroupOptions {
  /** A hashtag shared with other structures, with a group of entities, or with one entity. */
  group?: string | undefined;
}

export interface StructureOptions extends GroupOptions {
  /** Seconds for which an id lives after the last write that added to it. */
  ttl?: number | undefined;
}

export interface MemberOptions<Type extends TypeSpec = TypeSpec> extends StructureOptions {
  /** The members' type: a scalar or an enum. The default is `String`. */
  type?: Type;
}

export interface ValueOptions<Type extends TypeSpec = TypeSpec> extends StructureOptions {
  /** The values' type, as for a field. The default is `'json'`. */
  type?: Type;
  /** How a value is kept: as readable text and JSON (the default), or as protobuf bytes. */
  storage?: 'json' | 'protobuf';
}

export type Rule = Rules<GroupOptions>['group'];

export const SECONDS: Rule = ENTITY_RULES.ttl;

const isWhole = (value: unknown, min: number, max: number) =>
  Number.isInteger(value) && (value as number) >= min && (value as number) <= max;

export function wholeRule(min: number, max: number): Rule {
  return [(value) => isWhole(value, min, max), `a whole number from ${min} to ${max}`];
}

export const GROUP_RULES: Rules<GroupOptions> = {
  group: [
    (value) => typeof value === 'string' && isTagName(value),
    'a name of letters, digits, _ and -, that does not start with _',
  ],
};
export const STRUCTURE_RULES: Rules<StructureOptions> = { ...GROUP_RULES, ttl: SECONDS };
export const MEMBER_RULES: Rules<MemberOptions> = { ...STRUCTURE_RULES, type: FIELD_RULES.type };
export const VALUE_RULES: Rules<ValueOptions> = {
  ...MEMBER_RULES,
  storage: [(value) => value === 'json' || value === 'protobuf', "'json' or 'protobuf'"],
};

/** Checks one argument of a call on the structure `entity`. */
export function checked<T>(entity: string, name: string, value: T, [test, expected]: Rule): T {
  if (test(value)) return value;
  throw new ValidationError(`The ${name} of a call on ${entity} must be ${expected}.`, {
    entity,
    value,
  });
}

export const COUNT: Rule = wholeRule(0, Number.MAX_SAFE_INTEGER);
export const STEP: Rule = [Number.isSafeInteger, 'a safe integer'];
export const FUNCTION: Rule = [(value) => typeof value === 'function', 'a function'];
const LIST: Rule = [Array.isArray, 'an array'];

/** Checks the values that one call takes together. */
export function checkedList<T>(
  entity: string,
  name: string,
  values: readonly T[],
  limit = MAX_ELEMENTS,
): T[] {
  if (checked(entity, name, values, LIST).length <= limit) return Array.from(values);
  throw new LimitError(`A call on ${entity} takes at most ${limit} ${name}; split it.`);
}
