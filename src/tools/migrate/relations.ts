/** What a migration does about stored relations. */
import { RelatedTables } from '../../orm/relations/related-tables';
import type { Catalog } from '../../records/catalog/catalog';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import type { EntitySchema, RelationSchema } from '../../schema/types';
import { missingIds } from '../tolerant-reads';

/** The stored relations on fields for which a class declares none. */
export function undeclaredRelations(
  stored: EntitySchema,
  declared: EntitySchema,
): RelationSchema[] {
  const isDeclared = ({ field }: RelationSchema) =>
    declared.relations?.some((one) => one.field === field);
  return stored.relations?.filter((one) => !isDeclared(one)) ?? [];
}

/**
 * A stored schema without the relations that are no longer wanted; undefined if nothing changes.
 */
export async function withoutUnusedRelations(
  catalog: Catalog,
  stored: EntitySchema,
  declared: EntitySchema,
): Promise<EntitySchema | undefined> {
  const dropped = undeclaredRelations(stored, declared);
  const { relations = [], referencedBy = [] } = stored;
  const children: string[] = [];
  for (const child of referencedBy) {
    const rules = (await catalog.read(child))?.schema.relations;
    const inUse =
      declared.referencedBy?.includes(child) || rules?.some(({ parent }) => parent === stored.name);
    if (inUse) children.push(child);
  }
  if (dropped.length === 0 && children.length === referencedBy.length) return undefined;
  const kept = relations.filter((one) => !dropped.includes(one));
  return {
    ...stored,
    relations: kept.length > 0 ? kept : undefined,
    referencedBy: children.length > 0 ? children : undefined,
  };
}

/** Finds the records to which a transform has given the id of no parent. */
export class ParentCheck {
  private readonly tables: RelatedTables;

  constructor(
    private readonly source: Layout,
    private readonly target: EntitySchema,
  ) {
    this.tables = new RelatedTables(source.context, []);
  }

  /** The message for each such record, by its id. */
  async orphans(
    records: readonly { id: string; before: Row; row: Row }[],
  ): Promise<Map<string, string>> {
    const { source, target } = this;
    const found = new Map<string, string>();
    for (const { field, parent } of target.relations ?? []) {
      const [from, to] = [source.schema, target].map(({ fields }) =>
        fields.findIndex(({ name }) => name === field),
      );
      const moved = records.filter(({ before, row }) => (row[to] ?? before[from]) !== before[from]);
      if (moved.length === 0) continue;
      const parents = moved.map(({ row }) => String(row[to]));
      const missing = await missingIds(await this.tables.named(parent), parents);
      const message = `The transform gives ${target.name}.${target.fields[to].property} the id of no record of ${parent}; insert that record first, or give another id.`;
      moved.forEach(({ id }, at) => missing.has(parents[at]) && found.set(id, message));
    }
    return found;
  }
}
