/** Validates the `where` of an index, and turns it into the conditions that a schema stores. */
import { ValidationError } from '../../common/errors';
import { resolvePolicy } from '../../common/policy';
import { isRecord } from '../../common/values';
import { toJson } from '../codec/json';
import { isComparable } from '../field-types/registry';
import { classOf } from '../mapping/classes';
import { transformerAt } from '../mapping/transformer';
import { toValue } from '../mapping/values';
import type { ClassModel } from '../model';
import { resolvePath, type FieldPath } from '../paths';
import type { FieldSchema, IndexCondition } from '../types';

type Operation = readonly [operator: IndexCondition['operator'], operands: readonly unknown[]];

const COMPARISONS = ['gt', 'gte', 'lt', 'lte'] as const;
const OPERATORS = ['eq', 'in', 'not', ...COMPARISONS];

function refuse({ property }: FieldPath, problem: string): never {
  throw new ValidationError(`${property} ${problem}.`);
}

/** Whether a filter is an object of operators. The value object of a transformer may be plain too. */
function hasOperators(filter: unknown, transformed: boolean): filter is Record<string, unknown> {
  if (!isRecord(filter) || classOf(filter)) return false;
  return !transformed || Object.keys(filter).some((name) => OPERATORS.includes(name));
}

function operationsOf(path: FieldPath, filter: unknown, transformed: boolean): Operation[] {
  if (!hasOperators(filter, transformed)) return [['in', [filter]]];
  const entries = Object.entries(filter);
  if (entries.length === 0) refuse(path, 'has no operator; give it a value');
  return entries.map(([name, operand]): Operation => {
    const comparison = COMPARISONS.find((one) => one === name);
    if (comparison && operand !== null && path.type.kind !== 'boolean')
      return [comparison, [operand]];
    if (name === 'eq' && operand !== null) return ['in', [operand]];
    if (name === 'in' && Array.isArray(operand) && operand.length > 0) return ['in', operand];
    const inner = name === 'not' ? operationsOf(path, operand, transformed) : [];
    if (inner.length === 1 && inner[0][0] === 'in') return ['notIn', inner[0][1]];
    return refuse(
      path,
      `cannot take this \`${name}\`; write a value, null, eq, in, gt, gte, lt or lte, or \`not\` of a value, null or a list`,
    );
  });
}

function conditionsOn(
  entity: string,
  model: ClassModel,
  path: FieldPath,
  filter: unknown,
): IndexCondition[] {
  const { field, type, many, name, property } = path;
  if (many) refuse(path, 'is an array, or in one; filter by a field with one value');
  if (field.role === 'partitionKey') refuse(path, 'is the partition key; filter by another field');
  if (field.role === 'deletedAt') {
    if (filter === null) return [];
    refuse(path, 'is the @DeletedAt, which every index takes into account; leave it out');
  }
  const transformer = transformerAt(model, {
    entity,
    path: path.fieldProperty,
    policy: resolvePolicy(),
  });
  const jsonOf = (operand: unknown) => {
    if (operand === null) return null;
    if (!isComparable(type)) refuse(path, 'can only be compared with null');
    const stored = transformer && operand !== undefined ? transformer.to(operand) : operand;
    return toJson(type, toValue(entity, property, type, stored, field.wire));
  };
  return operationsOf(path, filter, !!transformer).map(([operator, operands]) => ({
    field: name,
    operator,
    values: canonical(Array.from(operands, jsonOf)),
  }));
}

/** Distinct items in a fixed order, so that rewording a filter does not redefine its index. */
function canonical<T>(items: readonly T[]): T[] {
  const texts = new Set(items.map((item) => JSON.stringify(item)));
  return [...texts].sort().map((text) => JSON.parse(text) as T);
}

/**
 * The conditions of a `where`, or as a string, what is wrong with it. `parents` are the properties
 * that lead to the class of the index.
 */
export function readIndexFilter(
  entity: string,
  fields: readonly FieldSchema[],
  model: ClassModel,
  parents: readonly string[],
  where: Readonly<Record<string, unknown>>,
): IndexCondition[] | string {
  const conditions: IndexCondition[] = [];
  for (const [dotted, filter] of Object.entries(where)) {
    const path = resolvePath(fields, [...parents, dotted].join('.'), 'property');
    if (!path) {
      return `has ${dotted} in \`where\`, which is not a valid field; list stored properties, which must all match`;
    }
    try {
      conditions.push(...conditionsOn(entity, model, path, filter));
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      return `has an invalid \`where\`: ${error.message.replace(/\.$/, '')}`;
    }
  }
  return canonical(conditions);
}
