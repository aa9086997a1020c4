import { ValidationError } from '../common/errors';
import { ANY, BOOLEAN, checkOptions, type Rule, type Rules } from '../common/options';
import { parseWhere, type Branch } from './filter';
import { optionHint } from './hints';
import { parseOrder, type Order } from './order';
import type { QuerySchema } from './query-schema';

/** A validated query. */
export interface ParsedQuery {
  readonly branches: readonly Branch[];
  readonly order: Order | undefined;
  readonly limit: number;
  readonly offset: number;
  /** The top-level fields to return, with the id. */
  readonly select: readonly number[] | undefined;
  readonly scan: boolean;
}

interface QueryOptions {
  where: unknown;
  orderBy: unknown;
  select: unknown;
  limit: number;
  offset: number;
  scan: boolean;
}

export const FILTER_OPTIONS = ['where', 'scan'];
export const QUERY_OPTIONS = [...FILTER_OPTIONS, 'orderBy', 'limit', 'offset', 'select'];
export const PAGE_OPTIONS = [...QUERY_OPTIONS, 'cursor'];

const EVERYTHING: readonly Branch[] = [[]];

const COUNT: Rule = [
  (value) => Number.isSafeInteger(value) && (value as number) >= 0,
  'a whole number, 0 or more',
];

/** `where`, `orderBy`, `select` and `cursor` are checked by their own parsers. */
const RULES: Record<string, Rule> = { limit: COUNT, offset: COUNT, scan: BOOLEAN };

const rulesByOptions = new WeakMap<readonly string[], Rules<QueryOptions>>();

function rulesFor(allowed: readonly string[]): Rules<QueryOptions> {
  let rules = rulesByOptions.get(allowed);
  if (!rules) {
    const entries = allowed.map((name) => [name, RULES[name] ?? ANY]);
    rules = Object.fromEntries(entries) as Rules<QueryOptions>;
    rulesByOptions.set(allowed, rules);
  }
  return rules;
}

/** The positions of the selected fields and of the id, in order. */
export function parseSelect(schema: QuerySchema, select: unknown): number[] {
  const { entity } = schema;
  if (!Array.isArray(select) || !Array.from(select).every((field) => typeof field === 'string')) {
    throw new ValidationError(
      `select on ${entity} must be an array of field names, like ['name'].`,
      { entity },
    );
  }
  const positions = (select as string[]).map((field) => {
    const [position, inner] = schema.get(field).path.positions;
    if (inner === undefined) return position;
    const message = `select on ${entity} takes top-level fields; select the whole of ${field.split('.')[0]}.`;
    throw new ValidationError(message, { entity, field });
  });
  return [...new Set([schema.compiled.at.id, ...positions])].sort((a, b) => a - b);
}

/** Advice for a filter that was given without `where`. */
function filterHint({ compiled }: QuerySchema, name: string): string | undefined {
  const [top] = name.split('.');
  const isField = compiled.schema.fields.some(({ property }) => property === top);
  if (!isField && !['OR', '$or', '_id'].includes(name)) return undefined;
  return 'put the filter inside `where`, as in { where: { field: value } }';
}

/** Validates a query that may have only the options `allowed`. */
export function parseQuery(
  schema: QuerySchema,
  query: unknown,
  allowed: readonly string[],
): ParsedQuery {
  const { entity } = schema;
  const { where, orderBy, limit, offset, select, scan } = checkOptions(query, rulesFor(allowed), {
    label: `${entity}'s query`,
    entity,
    advise: (name) => filterHint(schema, name) ?? optionHint(name, allowed),
  });
  return {
    branches: where === undefined ? EVERYTHING : parseWhere(schema, where),
    order: orderBy === undefined ? undefined : parseOrder(schema, orderBy),
    limit: limit ?? Infinity,
    offset: offset ?? 0,
    select: select === undefined ? undefined : parseSelect(schema, select),
    scan: scan ?? false,
  };
}
