import { ValidationError } from '../common/errors';
import { isRecord } from '../common/values';
import type { Columns } from './columns';
import { parseWhere, type Branch } from './filter';
import { optionHint } from './hints';
import { parseOrder, type Order } from './order';

/** A query that has been checked. */
export interface ParsedQuery {
  readonly branches: readonly Branch[];
  readonly order: Order | undefined;
  readonly limit: number;
  readonly offset: number;
  /** The top-level fields to return, with the id. */
  readonly select: readonly number[] | undefined;
  readonly scan: boolean;
}

export const FILTER_OPTIONS = ['where', 'scan'];
export const QUERY_OPTIONS = [...FILTER_OPTIONS, 'orderBy', 'limit', 'offset', 'select'];
export const PAGE_OPTIONS = [...QUERY_OPTIONS, 'cursor'];

const EVERYTHING: readonly Branch[] = [[]];

/** Checks that a method's options are an object with only these names. */
export function checkOptionNames(
  entity: string,
  options: unknown,
  allowed: readonly string[],
  hintFor?: (name: string) => string | undefined,
): Record<string, unknown> {
  if (!isRecord(options)) {
    const message = `A call on ${entity} needs an object with some of ${allowed.join(', ')}.`;
    throw new ValidationError(message, { entity, value: options });
  }
  for (const name in options) {
    if (allowed.includes(name)) continue;
    const hint = hintFor?.(name) ?? optionHint(name, allowed);
    throw new ValidationError(
      `${JSON.stringify(name.slice(0, 40))} is not an option of this call on ${entity}; ${hint ? `${hint}. It` : 'it'} takes ${allowed.join(', ')}.`,
      { entity },
    );
  }
  return options;
}

function count(entity: string, name: string, value: unknown): number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
  const message = `${name} in a query on ${entity} must be a whole number, 0 or more.`;
  throw new ValidationError(message, { entity, value });
}

/** The positions of the selected fields and of the id, in order. */
export function parseSelect(columns: Columns, select: unknown): number[] {
  const { entity } = columns;
  if (!Array.isArray(select) || !Array.from(select).every((field) => typeof field === 'string')) {
    throw new ValidationError(
      `select on ${entity} must be an array of field names, like ['name'].`,
      { entity },
    );
  }
  const positions = (select as string[]).map((field) => {
    const [position, inner] = columns.get(field).path.positions;
    if (inner === undefined) return position;
    const message = `select on ${entity} takes top-level fields; select the whole of ${field.split('.')[0]}.`;
    throw new ValidationError(message, { entity, field });
  });
  return [...new Set([columns.layout.at.id, ...positions])].sort((a, b) => a - b);
}

/** For a filter that was given without `where`. */
function filterHint({ layout }: Columns, name: string): string | undefined {
  const [top] = name.split('.');
  const isField = layout.schema.fields.some(({ property }) => property === top);
  if (!isField && !['OR', '$or', '_id'].includes(name)) return undefined;
  return 'put the filter inside `where`, as in { where: { field: value } }';
}

export function parseQuery(columns: Columns, query: unknown, allowed: string[]): ParsedQuery {
  const { entity } = columns;
  const options = checkOptionNames(entity, query, allowed, (name) => filterHint(columns, name));
  const { where, orderBy, limit, offset, select, scan = false } = options;
  if (typeof scan !== 'boolean') {
    throw new ValidationError(`scan in a query on ${entity} must be true or false.`, { entity });
  }
  return {
    branches: where === undefined ? EVERYTHING : parseWhere(columns, where),
    order: orderBy === undefined ? undefined : parseOrder(columns, orderBy),
    limit: limit === undefined ? Infinity : count(entity, 'limit', limit),
    offset: offset === undefined ? 0 : count(entity, 'offset', offset),
    select: select === undefined ? undefined : parseSelect(columns, select),
    scan,
  };
}
