/** What to write in place of the words of other mappers, such as Prisma, TypeORM and Mongoose. */

/** Looks a word up among the keys of a table, each of which lists words with spaces between. */
function lookup(table: Record<string, string>): (word: string) => string | undefined {
  const entries = Object.entries(table);
  return (word) => entries.find(([words]) => words.split(' ').includes(word))?.[1];
}

const optionFor = lookup({
  'take first pageSize perPage count': 'limit',
  skip: 'offset',
  'order sort sortBy': 'orderBy',
  'relations populate with join': 'include',
  'fields projection attributes columns omit': 'select',
  'filter query criteria conditions': 'where',
  'after startAfter': 'cursor',
  'expire expires expiresIn expireAfterSeconds EX ex': 'ttl',
});

const exampleOf = lookup({
  limit: 'limit: 20',
  offset: 'offset: 20',
  orderBy: "orderBy: { field: 'desc' }",
  include: "include: ['relation']",
  select: "select: ['field']",
  where: 'where: { field: value }',
  cursor: 'cursor: page.cursor',
  ttl: 'ttl: seconds',
});

/** `allowed` are the options of the call that was given `name`. */
export function optionHint(name: string, allowed: readonly string[]): string | undefined {
  const option = optionFor(name);
  // A find takes `include` out of its options before they are checked.
  if (option === 'include' && allowed.includes('select')) return `write ${exampleOf(option)}`;
  if (option && allowed.includes(option)) return `write ${exampleOf(option)}`;
  if (!allowed.includes('where')) return undefined;
  if (name === 'cursor' || option === 'cursor') return 'use findPage({ limit, cursor })';
  if (name === 'page') return 'write limit and offset, or use findPage({ limit, cursor })';
  if (name === 'data') return 'give the changes second, as in updateMany({ where }, patch)';
  return undefined;
}

export const JSON_HINT =
  "queries cannot look inside a 'json' field, so declare it as a nested class, or copy the value to a field of its own";

/** For a key of a filter that is no field. */
export const combinatorHint = lookup({
  'AND and $and': 'put the conditions in one object, as all of them must hold',
  'NOT not $not $nor': 'negate each field, as in { field: { not: value } }',
  'or $or': 'write OR: [filter, filter]',
  where: 'write `where` only once',
});

const operatorFor = lookup({
  'eq equals equal is': '{ eq: value }, or the value alone',
  'ne neq notEquals isNot not': '{ not: value }',
  in: '{ in: [a, b] }',
  'notIn nin': '{ not: { in: [a, b] } }',
  'gt moreThan greaterThan': '{ gt: value }',
  'gte ge moreThanOrEqual': '{ gte: value }',
  'lt lessThan': '{ lt: value }',
  'lte le lessThanOrEqual': '{ lte: value }',
  between: '{ gte: low, lte: high }',
  'exists isSet isNull': 'null for a field with no value, or { not: null }',
  'like ilike regex contains endsWith search':
    '{ startsWith: text } for a prefix, or test the records that iterate() gives',
  mode: 'no mode, and give the field @Index({ caseInsensitive: true })',
});

const arrayOperatorFor = lookup({
  'has contains includes eq equals some elemMatch': '{ has: value }',
  'hasSome in overlap': '{ has: { in: [a, b] } }',
  'none ne': '{ not: { has: value } }',
  'notIn nin': '{ not: { has: { in: [a, b] } } }',
});

/** For an operator that a field does not take. */
export function operatorHint(name: string, many: boolean): string | undefined {
  const form = (many ? arrayOperatorFor : operatorFor)(name.replace(/^\$/, ''));
  // One of our own operators is refused for the field's type, and repeating it would not help.
  return form && !form.startsWith(`{ ${name}:`) ? `write ${form}` : undefined;
}

/** For a TypeORM operator, such as `MoreThan(5)`, whose own fields would be taken for operators. */
export function findOperatorHint(filter: Record<string, unknown>, many: boolean) {
  if (typeof filter._type !== 'string' || !('_value' in filter)) return undefined;
  return operatorHint(`$${filter._type}`, many) ?? 'write an object, such as { gt: value }';
}
