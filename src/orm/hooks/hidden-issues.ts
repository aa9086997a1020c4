/** Keeps the values of hidden fields out of a validator's issues, which may hold the whole entity. */
import { types } from 'node:util';
import { isRecord } from '../../common/values';
import { elementType, nestedFields } from '../../schema/paths';
import type { FieldSchema, FieldType } from '../../schema/types';

const REDACTED = 'is not valid';

/** Each text in a value, at any depth. */
function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return value === '' ? [] : [value];
  if (typeof value === 'number' || typeof value === 'bigint') return [String(value)];
  if (value instanceof Date) return [String(value), value.toISOString()];
  if (types.isMap(value) || types.isSet(value)) return textsIn([...value]);
  if (Buffer.isBuffer(value)) return textsIn(value.toString());
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The texts by which a message would quote the hidden fields of an object. */
function hiddenTexts(fields: readonly FieldSchema[], value: unknown): string[] {
  if (!isRecord(value)) return [];
  return fields.flatMap(({ hidden, property, type }) =>
    hidden ? textsIn(value[property]) : hiddenTextsIn(type, value[property]),
  );
}

function hiddenTextsIn(type: FieldType, value: unknown): string[] {
  if (type.kind !== 'array' && type.kind !== 'map') return hiddenTexts(fieldsInside(type), value);
  if (!value || elementType(type).kind !== 'object') return [];
  const values: unknown[] =
    types.isMap(value) || types.isSet(value) ? [...value.values()] : Object.values(value);
  return values.flatMap((one) => hiddenTextsIn(type.of, one));
}

/** The fields that an entity's value of a type may have. A union's has those of one of its members. */
function fieldsInside(type: FieldType): readonly FieldSchema[] {
  const element = elementType(type);
  if (element.kind !== 'object' || !element.union) return nestedFields(type);
  return element.fields.flatMap((member) => nestedFields(member.type));
}

/** How many steps of a path lead to a hidden field, if it meets one. */
function stepsToHidden(
  fields: readonly FieldSchema[],
  path: readonly unknown[],
): number | undefined {
  let level = fields;
  for (const [at, step] of path.entries()) {
    const field = level.find(({ property }) => property === step);
    if (field?.hidden) return at + 1;
    if (field) level = fieldsInside(field.type);
  }
  return undefined;
}

/**
 * Copies of some issues with only their paths, rules and messages. A message is replaced if it is
 * about a hidden field, or quotes one.
 */
export function redactIssues(
  fields: readonly FieldSchema[],
  entity: object,
  issues: readonly unknown[],
): unknown[] {
  const texts = hiddenTexts(fields, entity);
  const redact = (issue: unknown, parents: readonly unknown[]): unknown => {
    const given = Object(issue) as Record<string, unknown>;
    const { property, code, message, constraints, children } = given;
    const steps = Array.isArray(given.path) ? (given.path as unknown[]) : undefined;
    const keys = steps?.map((step) => (isRecord(step) ? step.key : step));
    const path = [...parents, ...(keys ?? []), ...(property === undefined ? [] : [property])];
    // What lies past a hidden field, such as the keys of a JSON value, is part of its value.
    const depth = stepsToHidden(fields, path);
    const safe = (text: unknown) =>
      depth === undefined && typeof text === 'string' && !texts.some((one) => text.includes(one))
        ? text
        : REDACTED;
    if (typeof issue !== 'object') return safe(issue);
    const rules = isRecord(constraints) && Object.entries(constraints);
    return {
      ...(keys && { path: keys.slice(0, depth && depth - parents.length) }),
      ...(property !== undefined && { property }),
      ...(typeof code === 'string' && { code }),
      ...(message !== undefined && { message: safe(message) }),
      ...(rules && {
        constraints: Object.fromEntries(rules.map(([rule, text]) => [rule, safe(text)])),
      }),
      ...(Array.isArray(children) && { children: children.map((child) => redact(child, path)) }),
    };
  };
  return issues.map((issue) => redact(issue, []));
}
