/** The options of each decorator, and the names that fit the key layout. */
import { MAX_ELEMENTS } from '../../common/policy';
import type { EntityOptions, FieldOptions, IndexOptions, PrimaryKeyOptions } from './fields';
import type { ManyToOneOptions } from './relations';
import type { EventsSchema } from '../types';
import { isValidator, VALIDATOR } from '../validator';

type Rule = readonly [test: (value: unknown) => boolean, expected: string];
export type Rules<Options> = { readonly [Name in keyof Options]-?: Rule };

const isText = (value: unknown) => typeof value === 'string' && value !== '';
const text: Rule = [isText, 'a string that is not empty'];
const flag: Rule = [(value) => typeof value === 'boolean', 'true or false'];
const oneOf = (...choices: string[]): Rule => [
  (value) => choices.includes(value as string),
  choices.map((choice) => `'${choice}'`).join(' or '),
];
const upTo = (max: number): Rule => [
  (value) => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= max,
  `a whole number from 1 to ${max}`,
];
const bound: Rule = [
  (value) =>
    typeof value === 'bigint' || Number.isFinite(value instanceof Date ? value.getTime() : value),
  'a finite number, a bigint or a Date',
];

export const ENTITY_RULES: Rules<EntityOptions> = {
  storage: oneOf('hash', 'protobuf'),
  ttl: [
    (value) => typeof value === 'number' && value >= 0.001 && value <= 2 ** 32,
    `a number of seconds from 0.001 to ${2 ** 32}`,
  ],
  partitions: upTo(16_384),
  group: text,
  buckets: upTo(2 ** 30),
  indexes: oneOf('fast', 'compact'),
  proto: [
    (value) => {
      const { file, message, ...rest } = Object(value) as Record<string, unknown>;
      return isText(file) && isText(message) && Object.keys(rest).length === 0;
    },
    '{ file, message }',
  ],
  schemaVersion: [
    (value) => Number.isSafeInteger(value) && (value as number) >= 0,
    'a whole number, 0 or more',
  ],
  validate: [isValidator, VALIDATOR],
  events: [
    (value) => typeof value === 'boolean' || typeof value === 'object',
    'true, false or { max, values }',
  ],
};

export const EVENTS_RULES: Rules<EventsSchema> = { max: upTo(MAX_ELEMENTS), values: flag };
export const ONE_TO_MANY_RULES: Rules<{ by: string }> = { by: text };
export const MANY_TO_ONE_RULES: Rules<ManyToOneOptions> = {
  by: text,
  onDelete: oneOf('restrict', 'cascade', 'setNull', 'ignore'),
};

const STORED = { type: [() => true, 'a type'] as Rule, name: text, tag: upTo(2 ** 29 - 1) };
const BOUNDS = { min: bound, max: bound };

export const FIELD_RULES: Rules<FieldOptions> = {
  ...STORED,
  optional: flag,
  nullable: flag,
  ...BOUNDS,
};
export const KEY_RULES: Rules<PrimaryKeyOptions> = {
  ...STORED,
  ...BOUNDS,
  generate: oneOf('uuid', 'sequence'),
};
export const KEPT_RULES: Rules<Pick<FieldOptions, keyof typeof STORED | 'optional'>> = {
  ...STORED,
  optional: flag,
};
export const INDEX_RULES: Rules<IndexOptions> = {
  unique: flag,
  caseInsensitive: [
    (value) =>
      typeof value === 'boolean' ||
      (Array.isArray(value) && value.length > 0 && Array.from(value).every(isText)),
    "true, false or a list of the index's fields, like ['email']",
  ],
  name: text,
  ordered: flag,
};

/** The options that keep the rules. Each of the others is a problem. */
export function readOptions<Options>(
  given: unknown,
  rules: Rules<Options>,
  where: string,
  problems: string[],
): Partial<Options> {
  if (given === undefined) return {};
  if (typeof given !== 'object' || given === null || Array.isArray(given)) {
    problems.push(`${where} takes an object of options.`);
    return {};
  }
  const valid = Object.entries(given).filter(([name, value]) => {
    if (!Object.hasOwn(rules, name)) {
      const known = Object.keys(rules).join(', ');
      problems.push(`${where} has no option ${name}; ${known ? `use ${known}` : 'remove it'}.`);
      return false;
    }
    if (value === undefined) return false;
    const [test, expected] = rules[name as keyof Options];
    if (!test(value)) problems.push(`The option ${name} of ${where} must be ${expected}.`);
    return test(value);
  });
  return Object.fromEntries(valid) as Partial<Options>;
}

/** The levels of a key that follow an entity's own. */
export const RESERVED_LEVELS: readonly string[] = ['id', 'idx', 'meta', 'bucket', 'claims'];

/** Whether a name can be an entity's or a group's. */
export function isTagName(name: string): boolean {
  return /^(?!_)[\p{L}\p{N}_-]+$/u.test(name);
}

/** Whether a name can be an index's. */
export function isIndexName(name: string): boolean {
  return /^[\p{L}\p{N}_.$-]+$/u.test(name) && ![...RESERVED_LEVELS, '__proto__'].includes(name);
}

/** Whether a name can be a field's in Redis. */
export function isStoredName(name: string): boolean {
  return /^(?!_)[^.\p{Cc}\p{Cs}]+$/u.test(name);
}

/** Whether a property can be told from a path, an operator and what every object inherits. */
export function isPropertyName(name: string): boolean {
  return name !== 'OR' && !name.includes('.') && !(name in Object.prototype);
}
