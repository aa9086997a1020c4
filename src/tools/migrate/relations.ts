/** What a migration does about stored relations. */
import type { Catalog } from '../../records/catalog/catalog';
import type { EntitySchema, RelationSchema } from '../../schema/types';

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
