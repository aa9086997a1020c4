import type { Context } from '../context';
import { SchemaError } from '../errors';
import { withElement } from '../schema/paths';
import { elementType } from '../codec/wire';
import type { FieldSchema } from '../schema/types';
import { Catalog } from '../table/catalog';
import { Table } from '../table/table';

/** Fields with none hidden. One whose property a newer field has taken goes by its stored name. */
function shown(fields: readonly FieldSchema[]): FieldSchema[] {
  const taken = new Set<string>();
  return fields.map(({ undeclared, ...field }) => {
    let { property } = field;
    if (undeclared && taken.has(property)) property = field.name;
    while (taken.has(property)) property += '_';
    taken.add(property);
    const element = elementType(field.type);
    if (element.kind !== 'object') return { ...field, property };
    const type = withElement(field.type, { kind: 'object', fields: shown(element.fields) });
    return { ...field, property, type };
  });
}

/**
 * Tables made from the stored schemas alone, for all entities or for those named. Their records are
 * plain objects with every stored field. Opening them stores no schema.
 */
export async function openStoredTables(
  context: Context,
  names?: readonly string[],
): Promise<Table[]> {
  const catalog = new Catalog(context);
  const stored = await catalog.names();
  const tables: Table[] = [];
  for (const name of names ?? stored) {
    const entry = stored.includes(name) ? await catalog.read(name) : undefined;
    if (!entry) {
      if (!names) continue;
      const known = stored.length > 0 ? `use one of ${stored.join(', ')}` : 'check the prefix';
      throw new SchemaError(`No entity ${name} is stored under this prefix; ${known}.`);
    }
    const table = new Table(context, { ...entry.schema, fields: shown(entry.schema.fields) });
    await table.follow();
    context.finishers.add(() => table.settle());
    tables.push(table);
  }
  return tables;
}
