/** Validates a `where`, and expands it into branches: an OR of ANDs. */
import { LimitError, ValidationError } from '../common/errors';
import { isRecord } from '../common/values';
import { isSatisfiable, negate, withCondition, type Branch, type Condition } from './condition';
import { assertDepth, FieldParser } from './field-filter';
import type { QuerySchema } from './query-schema';

/** The most branches that a filter may expand to. */
const MAX_BRANCHES = 1000;

function assertFew({ entity }: QuerySchema, count: number): void {
  if (count <= MAX_BRANCHES) return;
  throw new LimitError(`A filter on ${entity} has over ${MAX_BRANCHES} alternatives; use \`in\`.`);
}

/** The branches of a filter that needs both of two others. */
function allOf(schema: QuerySchema, some: readonly Branch[], others: readonly Branch[]): Branch[] {
  const branches: Branch[] = [];
  for (const one of some) {
    for (const other of others) {
      const branch = other.reduce(withCondition, one);
      if (isSatisfiable(branch)) assertFew(schema, branches.push(branch));
    }
  }
  return branches;
}

/** The filters in an `AND`, `OR` or `NOT`. The first and the last also take one alone. */
function operandsOf({ entity }: QuerySchema, name: string, operand: unknown): unknown[] {
  if (Array.isArray(operand)) return operand;
  if (name !== 'OR') return [operand];
  throw new ValidationError(`OR in a filter on ${entity} must be an array.`, { entity });
}

export function parseWhere(schema: QuerySchema, where: unknown, depth = 0): Branch[] {
  const { entity } = schema;
  if (!isRecord(where)) {
    const hint = Array.isArray(where) ? '; for alternatives, write { OR: [filter, filter] }' : '';
    throw new ValidationError(`A filter on ${entity} must be an object${hint}.`, {
      entity,
      value: where,
    });
  }
  assertDepth(schema, depth);
  const common: Condition[] = [];
  let combinators: string[] | undefined;
  for (const property of Object.keys(where)) {
    if (schema.isCombinator(property)) (combinators ??= []).push(property);
    else common.push(...new FieldParser(schema, schema.get(property)).parse(where[property]));
  }
  let branches: Branch[] = isSatisfiable(common) ? [common] : [];
  for (const name of combinators ?? []) {
    let alternatives: Branch[] = [];
    for (const operand of operandsOf(schema, name, where[name])) {
      const inner = parseWhere(schema, operand, depth + 1);
      if (name === 'AND') branches = allOf(schema, branches, inner);
      else assertFew(schema, (alternatives = alternatives.concat(inner)).length);
    }
    if (name === 'OR') branches = allOf(schema, branches, alternatives);
    // A record matches none of the alternatives if it fails some condition of each.
    for (const branch of name === 'NOT' ? alternatives : []) {
      branches = allOf(
        schema,
        branches,
        branch.map((condition) => [negate(condition)]),
      );
    }
  }
  return branches;
}
