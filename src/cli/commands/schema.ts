import { scalarType } from '../../schema/field-types/registry';
import { elementType, nestedFields, typeText } from '../../schema/paths';
import type { EntitySchema, FieldSchema, IndexCondition, IndexSchema } from '../../schema/types';
import { Exit } from '../exit';
import type { Invocation } from '../invocation';
import { storedTables } from '../tables';
import { Columns, counted } from '../text';

const present = (notes: unknown[]) => notes.filter(Boolean).join(', ');

function fieldRows(fields: readonly FieldSchema[], prefix: string, numbered: boolean): string[][] {
  return fields.flatMap((field) => {
    const { property, name, type, role, min, max, fallback } = field;
    const element = elementType(type);
    const bound = (text: string) => scalarType(element)?.bounds?.show?.(text) ?? text;
    const notes = present([
      role === 'id' ? 'primary key' : role === 'partitionKey' ? 'partition key' : role,
      field.keyPosition !== undefined && `field ${field.keyPosition + 1} of the id`,
      element.kind === 'enum' && element.values.map((value) => JSON.stringify(value)).join(' | '),
      element.kind === 'decimal' && `scale ${element.scale}`,
      field.optional && 'optional',
      field.nullable && 'nullable',
      field.hidden && 'hidden',
      !role && !field.hidden && fallback !== undefined && `default ${JSON.stringify(fallback)}`,
      min !== undefined && `min ${bound(min)}`,
      max !== undefined && `max ${bound(max)}`,
      name !== property && `stored as ${name}`,
      numbered && `number ${field.tag}`,
    ]);
    const row = [`    ${prefix}${property}`, typeText(type, element.kind), notes];
    return [row, ...fieldRows(nestedFields(type), `${prefix}${property}.`, numbered)];
  });
}

function describeCondition({ field, operator, values }: IndexCondition): string {
  return `${field} ${operator} ${JSON.stringify(values).slice(1, -1)}`;
}

function indexRow({
  name,
  fields,
  unique,
  caseInsensitive,
  ordered,
  global,
  text,
  where,
  deleted,
  state,
}: IndexSchema): string[] {
  const notes = present([
    unique && 'unique',
    global && 'global',
    text && 'text',
    caseInsensitive === true && 'case-insensitive',
    Array.isArray(caseInsensitive) && `case-insensitive in ${caseInsensitive.join(' and ')}`,
    !ordered && 'unordered',
    where !== undefined && `where ${where.map(describeCondition).join(' and ')}`,
    deleted && 'soft-deleted records',
    state !== 'ready' && `${state}: run keywright migrate`,
  ]);
  return [`    ${name}`, fields.join(', '), notes];
}

function describe(schema: EntitySchema): string[] {
  const { name, storage, partitions, buckets, group, ttl, generate, fields, indexes } = schema;
  const relationRows = (schema.relations ?? []).map(({ field, parent, onDelete }) => [
    `    ${field}`,
    parent,
    `on delete ${onDelete}`,
  ]);
  const settings = present([
    storage,
    partitions > 1 && counted(partitions, 'partition'),
    buckets && counted(buckets, 'bucket'),
    group && `group ${group}`,
    ttl && `ttl ${ttl} s`,
    generate && `${generate} ids`,
    schema.schemaVersion && `schemaVersion ${schema.schemaVersion}`,
    schema.pages === 'fast' && 'fast indexes',
  ]);
  return [
    `${name} (${settings})`,
    ...new Columns().lines([
      ['  fields'],
      ...fieldRows(fields, '', storage === 'protobuf'),
      ...(indexes.length > 0 ? [['  indexes'], ...indexes.map(indexRow)] : []),
      ...(relationRows.length > 0 ? [['  relations'], ...relationRows] : []),
    ]),
  ];
}

export async function run({ args, output, connect }: Invocation) {
  for (const [at, { layout, declared }] of (await storedTables(await connect(), args)).entries()) {
    const schema = { ...layout.schema, schemaVersion: declared.schemaVersion };
    await output.show(schema, () => [...(at > 0 ? [''] : []), ...describe(schema)]);
  }
  return Exit.ok;
}
