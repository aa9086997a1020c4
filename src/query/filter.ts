/** Validates a `where`, and expands it into branches: an OR of ANDs. */
import { LimitError, ValidationError } from '../common/errors';
import { MAX_ELEMENTS } from '../common/policy';
import { isRecord } from '../common/values';
import { END, NULL_PART, partOf, PAST_END, TOP } from '../indexes/member';
import type { Row } from '../schema/codec/types';
import { isComparable, isTextType } from '../schema/field-types/registry';
import { toValue } from '../schema/mapping/values';
import { foldedPrefixes } from './folded-prefixes';
import { findOperatorHint, JSON_HINT, operatorHint } from './hints';
import { keyOf, type Column, type QuerySchema } from './query-schema';
import {
  complement,
  contains,
  distinct,
  intersect,
  NOT_NULL,
  point,
  type ValueRange,
  type ValueRanges,
} from './ranges';

export interface Condition {
  readonly column: Column;
  /** The values that match. For an array, one element must be among them. */
  readonly ranges: ValueRanges;
  /** For an array: inverts the test, so that no element may be among them. */
  readonly negated: boolean;
  /** The filter as the user wrote it, for `explain`. */
  readonly source: unknown;
}

/** One alternative of a filter: conditions that must all hold, at most one for a non-array field. */
export type Branch = readonly Condition[];

/** The most branches that a filter may expand to. */
const MAX_BRANCHES = 1000;
const ONLY_NULL = [point(NULL_PART)];

/** Parses the filter on one field. */
class FieldParser {
  constructor(
    private readonly schema: QuerySchema,
    private readonly column: Column,
  ) {}

  parse(source: unknown): Condition[] {
    const { column } = this;
    if (column.path.many) return this.array(source, 0);
    return [{ column, ranges: this.ranges(source, 0), negated: false, source }];
  }

  private array(source: unknown, depth: number): Condition[] {
    const { column } = this;
    if (source === null) return [{ column, ranges: ONLY_NULL, negated: false, source }];
    if (!isRecord(source)) this.refuse('is an array; filter it with { has }, or null', source);
    return this.operators(source, depth).map(([name, operand]): Condition => {
      if (name === 'has') {
        if (operand === null) this.refuse('holds no nulls; give `has` a value', operand);
        const ranges = intersect(this.ranges(operand, depth + 1), NOT_NULL);
        return { column, ranges, negated: false, source };
      }
      const hint = operatorHint(name, true);
      if (hint) this.refuse(`is an array, and takes no ${name}; ${hint}`, source);
      const inner = name === 'not' ? this.array(operand, depth + 1) : [];
      if (inner.length !== 1) this.refuse('is an array; it takes `has`, or `not` of one', source);
      return { ...inner[0], negated: !inner[0].negated, source };
    });
  }

  private operators(filter: Record<string, unknown>, depth: number): [string, unknown][] {
    assertDepth(this.schema, depth);
    const hint = findOperatorHint(filter, this.column.path.many);
    if (hint) this.refuse(`takes no operator of TypeORM; ${hint}`, filter);
    const entries = Object.entries(filter);
    if (entries.length === 0) this.refuse('has a filter with no operator', filter);
    return entries;
  }

  private ranges(filter: unknown, depth: number): ValueRanges {
    if (this.column.path.type.kind !== 'json') {
      if (Array.isArray(filter)) this.refuse('takes no list; write { in: [a, b] }', filter);
      if (filter instanceof RegExp)
        this.refuse(`takes no pattern; ${this.hintFor('regex')}`, filter);
    }
    if (!isRecord(filter)) return [this.point(filter)];
    return this.operators(filter, depth)
      .map(([name, operand]) => this.operator(name, operand, depth))
      .reduce(intersect);
  }

  private operator(name: string, operand: unknown, depth: number): ValueRanges {
    if (name === 'not') return complement(this.ranges(operand, depth + 1));
    if (name === 'eq') return [this.point(operand ?? this.value(operand))];
    if (name === 'in') return this.points(operand);
    if (name === 'startsWith' && isTextType(this.column.path.type)) {
      const { entity } = this.schema;
      const text = toValue(entity, this.column.path.property, { kind: 'string' }, operand);
      const prefixes = this.column.folded ? foldedPrefixes(text as string) : [text];
      const parts = prefixes.map((prefix) => partOf(this.column.path.type, prefix, false));
      return parts.sort().map((part) => ({ min: part + END, max: part + TOP }));
    }
    if (this.column.path.type.kind !== 'boolean') {
      if (name === 'gt') return [{ min: this.part(this.value(operand)) + PAST_END, max: TOP }];
      if (name === 'gte') return [{ min: this.part(this.value(operand)) + END, max: TOP }];
      if (name === 'lte') return [{ min: END, max: this.part(this.value(operand)) + PAST_END }];
      if (name === 'lt') {
        return intersect(NOT_NULL, [{ min: END, max: this.part(this.value(operand)) + END }]);
      }
    }
    const hint = this.hintFor(name);
    this.refuse(
      `does not take the operator ${JSON.stringify(name.slice(0, 40))}; ${hint}`,
      operand,
    );
  }

  /** What to write in place of an operator that the field does not take. */
  private hintFor(name: string): string {
    const { type, property } = this.column.path;
    if (type.kind === 'object') return `name nested fields with dots, as in '${property}.field'`;
    if (type.kind === 'json') return JSON_HINT;
    const text = isTextType(type) ? ', startsWith' : '';
    const ranges = type.kind === 'boolean' ? '' : ', gt, gte, lt, lte';
    return operatorHint(name, false) ?? `it takes eq, in, not${ranges}${text}`;
  }

  private points(operand: unknown): ValueRanges {
    if (!Array.isArray(operand)) this.refuse('needs an array for `in`', operand);
    if (operand.length > MAX_ELEMENTS) {
      const field = `${this.schema.entity}.${this.column.path.property}`;
      throw new LimitError(`${field} has over ${MAX_ELEMENTS} values in \`in\`; ask in parts.`);
    }
    return distinct(Array.from(operand, (value) => this.point(value)));
  }

  private point(operand: unknown): ValueRange {
    if (operand === null) return ONLY_NULL[0];
    const value = this.value(operand);
    return point(this.part(value), value);
  }

  private part(value: unknown): string {
    return partOf(this.column.path.type, value, this.column.folded);
  }

  private value(operand: unknown): unknown {
    const { entity, compiled } = this.schema;
    const { property, type, field } = this.column.path;
    if (operand === undefined) this.refuse('is undefined in a filter; leave it out or use null');
    if (operand === null) this.refuse('cannot be compared with null by this operator', operand);
    if (!isComparable(type)) {
      this.refuse('can only be compared with null', operand);
    }
    if (field.role === 'id' && type.kind !== 'string')
      return compiled.idValue(compiled.idText(operand));
    return toValue(entity, property, type, operand, field.wire);
  }

  private refuse(problem: string, value?: unknown): never {
    const { entity } = this.schema;
    const field = this.column.path.property;
    throw new ValidationError(`${entity}.${field} ${problem}.`, { entity, field, value });
  }
}

function assertDepth({ entity, compiled }: QuerySchema, depth: number): void {
  const { maxDepth } = compiled.policy;
  if (depth < maxDepth) return;
  throw new LimitError(`A filter on ${entity} nests over ${maxDepth} deep; see policy.maxDepth.`);
}

/** Adds a condition to a branch, merging it with an existing one on the same field. */
function withCondition(branch: Branch, added: Condition): Branch {
  const { path } = added.column;
  const at = path.many ? -1 : branch.findIndex(({ column }) => column.path.name === path.name);
  if (at < 0) return [...branch, added];
  const { ranges, source } = branch[at];
  return branch.with(at, {
    ...added,
    ranges: intersect(ranges, added.ranges),
    source: [source, added.source],
  });
}

/** Whether any record could match a branch. */
function isSatisfiable(branch: Branch): boolean {
  return branch.every(({ ranges, negated }) => negated || ranges.length > 0);
}

/** Branches that are limited to the records whose value in a column is in a range. */
export function withinRange(branches: readonly Branch[], column: Column, range: ValueRange) {
  const condition = { column, ranges: [range], negated: false, source: undefined };
  return branches.map((branch) => withCondition(branch, condition)).filter(isSatisfiable);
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
  for (const property of Object.keys(where)) {
    if (property === 'OR') continue;
    common.push(...new FieldParser(schema, schema.get(property)).parse(where[property]));
  }
  if (!Object.hasOwn(where, 'OR')) return isSatisfiable(common) ? [common] : [];
  if (!Array.isArray(where.OR)) {
    throw new ValidationError(`OR in a filter on ${entity} must be an array.`, { entity });
  }
  const branches: Branch[] = [];
  for (const alternative of where.OR as unknown[]) {
    for (const branch of parseWhere(schema, alternative, depth + 1)) {
      branches.push(branch.reduce(withCondition, common));
    }
    if (branches.length > MAX_BRANCHES) {
      throw new LimitError(
        `A filter on ${entity} has over ${MAX_BRANCHES} alternatives; use \`in\`.`,
      );
    }
  }
  return branches.filter(isSatisfiable);
}

/** Whether a row meets every condition of a branch. */
export function matches(schema: QuerySchema, branch: Branch, row: Row): boolean {
  for (const { column, ranges, negated } of branch) {
    const found = column.path.many
      ? schema.keysOf(column, row).some((key) => contains(ranges, key))
      : contains(ranges, keyOf(column, row));
    if (found === negated) return false;
  }
  return true;
}
