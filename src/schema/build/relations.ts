/** Checks relations: first within each class, then between the entities of a store. */
import { collectOptions } from '../../common/options';
import { propertyWithRole, type PropertyMetadata } from '../decorators/members';
import {
  isIndexName,
  MANY_TO_MANY_RULES,
  MANY_TO_ONE_RULES,
  ONE_TO_MANY_RULES,
} from '../decorators/options';
import type { DecoratorCall } from '../decorators/registry';
import type { ManyToOneOptions } from '../decorators/relations';
import { isThunk } from '../decorators/type-option';
import { deepFreeze } from '../freeze';
import type { EntityModel, RelationModel } from '../model';
import { partitionKeyOf } from '../partition-key';
import { keyFieldsOf, leadsCompositeKey } from '../primary-key';
import type { Class, EntitySchema, FieldSchema, IndexSchema, RelationSchema } from '../types';
import { sidesOf } from './joins';

function readRelation(
  entity: string,
  property: string,
  { decorator, args: [thunk, given] }: DecoratorCall,
  problems: string[],
): RelationModel | undefined {
  const where = `@${decorator} on ${entity}.${property}`;
  const classOf = (value: unknown) => {
    const found: unknown = isThunk(value) ? value() : undefined;
    return typeof found === 'function' ? (found as Class) : undefined;
  };
  const target = classOf(thunk);
  if (decorator === 'ManyToMany') {
    const { by = '', to, ...options } = collectOptions(given, MANY_TO_MANY_RULES, where, problems);
    const through = classOf(options.through);
    if (target && through)
      return { property, many: true, target, through, by, to, onDelete: 'ignore' };
    problems.push(
      `${where} needs a class and a join entity, like (() => Tag, { through: () => PostTag }).`,
    );
    return undefined;
  }
  const many = decorator === 'OneToMany';
  const options: Partial<ManyToOneOptions> = many
    ? collectOptions(given, ONE_TO_MANY_RULES, where, problems)
    : collectOptions(given, MANY_TO_ONE_RULES, where, problems);
  const { by, onDelete = 'restrict' } = options;
  if (target && by !== undefined) return { property, many, target, by, onDelete };
  problems.push(`${where} needs a class and a field, like (() => User, { by: 'userId' }).`);
  return undefined;
}

/** The index that finds the children of one parent: within a tenant, or else `acrossTenants`. */
export function indexOn(
  indexes: readonly IndexSchema[],
  field: FieldSchema,
  acrossTenants = false,
) {
  return indexes.find(
    ({ fields, ordered, caseInsensitive, global, unique, text, where, deleted }) =>
      !text &&
      !where &&
      !deleted &&
      fields.length === 1 &&
      fields[0] === field.name &&
      ordered &&
      !caseInsensitive &&
      (!!global && !unique) === acrossTenants,
  );
}

/** The indexes that a relation lacks. The id index finds records by a partition key or a leading key field. */
function missingIndexes(
  { target, onDelete }: RelationModel,
  field: FieldSchema,
  fields: readonly FieldSchema[],
  indexes: readonly IndexSchema[],
): IndexSchema[] {
  if (field.role === 'partitionKey') return [];
  const { name } = field;
  const plain = { unique: false, caseInsensitive: false, ordered: true, state: 'ready' } as const;
  const index = { name, fields: [name], ...plain };
  const missing: IndexSchema[] = leadsCompositeKey(field) || indexOn(indexes, field) ? [] : [index];
  // Any tenant may have children of a shared parent. No declared index has `~` in its name.
  const shared = partitionKeyOf({ fields }) && !propertyWithRole(target, 'partitionKey');
  if (shared && onDelete !== 'ignore' && !indexOn(indexes, field, true)) {
    missing.push({ ...index, name: `${name}~all`, global: true });
  }
  return missing;
}

/** Why a field cannot hold the parent's id, if it cannot. */
function whyNotForeignKey(field: FieldSchema, { onDelete }: RelationModel, indexes: IndexSchema[]) {
  if (field.hidden) return 'is hidden, though `include` would give it away; remove `hidden`';
  if (onDelete === 'setNull' && !field.nullable && !field.optional) {
    return "is required, which 'setNull' cannot keep; make it nullable or optional";
  }
  const { name } = field;
  const nameTaken = !isIndexName(name) || indexes.some((index) => index.name === name);
  if (leadsCompositeKey(field) || indexOn(indexes, field) || !nameTaken) return undefined;
  return "needs an ordered, case-sensitive index of its own, with no `where`; add @Index('someName') to it";
}

/** Builds a class's relations, and adds to `indexes` those that they lack. */
export function buildRelations(
  entity: string,
  members: ReadonlyMap<string, PropertyMetadata>,
  fields: readonly FieldSchema[],
  indexes: IndexSchema[],
  problems: string[],
): RelationModel[] {
  return [...members].flatMap(([property, { relation: call }]) => {
    const relation = call && readRelation(entity, property, call, problems);
    if (!relation || relation.many) return relation ?? [];
    const field = fields.find((one) => one.property === relation.by);
    const reason = members.get(relation.by)?.options.transformer
      ? "has a transformer; remove that, so that it holds the parent's id as it is"
      : field
        ? whyNotForeignKey(field, relation, indexes)
        : 'is not a field; add @Field to it';
    if (!field || reason) {
      problems.push(`${entity}.${property} goes by ${relation.by}, which ${reason}.`);
      return [];
    }
    indexes.push(...missingIndexes(relation, field, fields, indexes));
    return relation;
  });
}

/** The `@ManyToOne` that a `@OneToMany` of `parent` is the inverse of. */
export function inverseOf(parent: EntityModel, { by }: RelationModel, child: EntityModel) {
  return child.relations?.find((one) => !one.many && one.by === by && one.target === parent.target);
}

function parentProblem(child: EntitySchema, { by, onDelete }: RelationModel, parent: EntitySchema) {
  if (keyFieldsOf(parent).length > 1) {
    return `leads to ${parent.name}, whose key has several fields, which ${by} cannot hold; give ${parent.name} one @PrimaryKey and a unique index on those fields`;
  }
  const held = child.fields.find(({ property }) => property === by)!.type.kind;
  const { kind } = parent.fields.find(({ role }) => role === 'id')?.type ?? { kind: held };
  if (held !== kind && !(held === 'number' && kind === 'int')) {
    return `goes by ${by}, whose type is ${held}, but an id of ${parent.name} is ${kind}; give both one type`;
  }
  if (partitionKeyOf(parent) && !partitionKeyOf(child)) {
    return `leads to ${parent.name}, whose ids mean nothing without a tenant; give ${child.name} a @PartitionKey too`;
  }
  if (parent.ttl === undefined || onDelete === 'ignore') return undefined;
  return `cannot keep the rule '${onDelete}', since ${parent.name} has a ttl and Redis removes its records unasked; remove the ttl, or set onDelete: 'ignore'`;
}

function relationProblem(
  model: EntityModel,
  relation: RelationModel,
  models: readonly EntityModel[],
) {
  const modelOf = (wanted: Class) => models.find(({ target }) => target === wanted);
  const unlisted = 'which is not an entity of this store; list it in `entities`';
  const { name } = relation.target;
  const other = modelOf(relation.target);
  if (!other) return `leads to ${name}, ${unlisted}`;
  if (relation.through) {
    const join = modelOf(relation.through);
    if (!join) return `goes through ${relation.through.name}, ${unlisted}`;
    const sides = sidesOf(model, relation, join);
    return typeof sides === 'string' ? sides : undefined;
  }
  if (!relation.many) return parentProblem(model.schema, relation, other.schema);
  if (inverseOf(model, relation, other)) return undefined;
  return `has no other side; add @ManyToOne(() => ${model.target.name}, { by: '${relation.by}' }) to ${name}`;
}

/** Checks that each relation fits the entity at its other end. */
export function checkRelations(models: readonly EntityModel[], problems: string[]): void {
  for (const model of models) {
    for (const relation of model.relations ?? []) {
      const problem = relationProblem(model, relation, models);
      if (problem) problems.push(`${model.schema.name}.${relation.property} ${problem}.`);
    }
  }
}

/** A `@ManyToOne` as a schema holds it. */
export function relationSchema(
  child: EntitySchema,
  { by, onDelete }: RelationModel,
  parent: EntitySchema,
): RelationSchema {
  const { name } = child.fields.find(({ property }) => property === by)!;
  return { field: name, parent: parent.name, onDelete };
}

/** Checked models, with their relations in the schemas of both ends. */
export function withRelationSchemas(models: readonly EntityModel[]): EntityModel[] {
  const schemaOf = (target: Class) => models.find((model) => model.target === target)!.schema;
  const relationsOf = ({ schema, relations = [] }: EntityModel) =>
    relations.flatMap((one) => (one.many ? [] : relationSchema(schema, one, schemaOf(one.target))));
  return models.map((model) => {
    const relations = relationsOf(model);
    const isRuleOnIt = ({ parent, onDelete }: RelationSchema) =>
      parent === model.schema.name && onDelete !== 'ignore';
    const referencedBy = models
      .filter((child) => relationsOf(child).some(isRuleOnIt))
      .map(({ schema }) => schema.name);
    const schema = {
      ...model.schema,
      ...(relations.length > 0 && { relations }),
      ...(referencedBy.length > 0 && { referencedBy }),
    };
    return { ...model, schema: deepFreeze(schema) };
  });
}
