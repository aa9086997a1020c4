/** Finds the records whose parent is missing, though a delete rule should have kept it. */
import type { RelatedTables } from '../orm/relations/related-tables';
import { isChild, rulesOf } from '../orm/relations/rules';
import { readAllIds } from '../records/ids/id-walk';
import type { Layout } from '../records/layout';
import type { Table } from '../records/table';
import { recordUnchanged } from '../records/write/record-guard';
import type { Stored } from '../schema/codec/types';
import { reportedRecord, type ReportedRecord } from './report';
import { readTenantIds } from './tenant-records';
import { DAMAGED, loadTolerantly, missingIds, predicatesPass } from './tolerant-reads';

/** A record that holds the id of no parent. */
export interface Orphan extends ReportedRecord {
  readonly entity: string;
  /** The property that holds the parent's id. */
  readonly field: string;
}

/** The orphans that remain after an import or a restore. Both are left out if there are none. */
export interface OrphanReport {
  /** How many there are. */
  orphaned?: number;
  /** The first 1,000. */
  orphans?: Orphan[];
}

const LISTED = 1000;

/** The orphans among some records. Concurrent writes cause no false positives. */
export async function orphansAmong(
  child: Table,
  layout: Layout,
  ids: readonly string[],
  tables: RelatedTables,
): Promise<{ id: string; field: string }[]> {
  const orphans = [];
  for (const rule of rulesOf(child.declared, layout)) {
    const at = layout.schema.fields.findIndex(({ name }) => name === rule.field);
    const parentTable = await tables.named(rule.parent);
    const children = (await loadTolerantly(layout, ids, [at])).flatMap((stored, i) => {
      const value = stored && stored !== DAMAGED ? (stored.row[at] as string | null) : null;
      if (value === null || value === undefined) return [];
      const parent = parentTable?.layout.idIn(layout.tenantOf(ids[i]), String(value));
      return { id: ids[i], stored: stored as Stored, parent: parent ?? String(value) };
    });
    const parents = children.map(({ parent }) => parent);
    const missing = await missingIds(parentTable, parents);
    const candidates = children.filter(({ parent }) => missing.has(parent));
    // A cascade may have removed both since, so only a child that is still unchanged is an orphan.
    const confirmed = await Promise.all(
      candidates.map(({ id, stored }) =>
        predicatesPass(layout.partitions.of(id), [recordUnchanged(layout, id, stored)]),
      ),
    );
    const field = layout.schema.fields[at].property;
    orphans.push(...candidates.filter((_, i) => confirmed[i]).map(({ id }) => ({ id, field })));
  }
  return orphans;
}

/** The orphans among the records of some entities and of their children, in one tenant or in all. */
export async function reportOrphans(
  entities: readonly Table[],
  tables: RelatedTables,
  tenant?: string,
): Promise<OrphanReport> {
  const names = entities.flatMap(({ layout: { schema } }) => [
    schema.name,
    ...(schema.referencedBy ?? []),
  ]);
  let orphaned = 0;
  const orphans: Orphan[] = [];
  for (const entity of new Set(names)) {
    const child = await tables.named(entity);
    if (!child || !isChild(child, child.layout)) continue;
    const [countedBefore, listedBefore] = [orphaned, orphans.length];
    await child.attempt(async (layout) => {
      [orphaned, orphans.length] = [countedBefore, listedBefore];
      const scoped = tenant !== undefined && layout.tenantType;
      for await (const ids of scoped ? readTenantIds(layout, tenant) : readAllIds(layout)) {
        for (const { id, field } of await orphansAmong(child, layout, ids, tables)) {
          if (orphaned++ < LISTED) orphans.push({ entity, ...reportedRecord(layout, id), field });
        }
      }
    });
  }
  return orphaned > 0 ? { orphaned, orphans } : {};
}
