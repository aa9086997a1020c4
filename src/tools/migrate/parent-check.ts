import { RelatedTables } from '../../orm/relations/related-tables';
import type { CompiledSchema } from '../../records/compiled-schema';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import type { RelationSchema } from '../../schema/types';
import { missingIds } from '../tolerant-reads';

/** A record before a migration and after it. */
interface Child {
  readonly before: Row;
  readonly row: Row;
}

/** A parent entity whose partition key changes in the same migration. */
export interface MovingParents {
  readonly source: Layout;
  readonly target: CompiledSchema;
  read(ids: readonly string[]): Promise<readonly { id: string; newId: string }[]>;
}

/** What one record holds in the field of a relation. */
interface Link<T> {
  readonly record: T;
  /** The parent's own id. */
  readonly value: string;
  /** Whether a transform has set it. */
  readonly isNew: boolean;
  readonly oldTenant: string | undefined;
  readonly newTenant: string | undefined;
}

type Fault = 'missing' | 'separated' | undefined;

/**
 * Finds the records that a migration would leave without their parent. One that had lost its parent
 * before is left to `check`.
 */
export class ParentCheck {
  private readonly tables: RelatedTables;

  constructor(
    private readonly source: Layout,
    private readonly target: CompiledSchema,
    private readonly relations: readonly RelationSchema[],
    private readonly moving: ReadonlyMap<string, MovingParents> = new Map(),
  ) {
    this.tables = new RelatedTables(source.context, []);
  }

  /** The message for each such record. */
  async orphans<T extends Child>(records: readonly T[]): Promise<Map<T, string>> {
    const { source, target } = this;
    const found = new Map<T, string>();
    for (const { field, parent, onDelete } of this.relations) {
      const [from, to] = [source, target].map(({ schema }) =>
        schema.fields.findIndex(({ name }) => name === field),
      );
      const links = records.flatMap((record): Link<T> | [] => {
        const { before, row } = record;
        const value = row[to] as string | null | undefined;
        if (value === undefined || value === null) return [];
        const [oldTenant, newTenant] = [source.tenantOfRow(before), target.tenantOfRow(row)];
        return {
          record,
          value: String(value),
          isNew: value !== before[from],
          oldTenant,
          newTenant,
        };
      });
      if (links.length === 0) continue;
      const moving = this.moving.get(parent);
      const faults = await (moving ? amongMoving(moving, links) : this.amongStored(parent, links));
      const label = `${target.schema.name}.${target.schema.fields[to].property}`;
      const messages = {
        missing: `The transform gives ${label} the id of no record of ${parent}; insert that record first, or give another id.`,
        separated: `${label} is the id of a record of ${parent} that would be in another tenant; give both one partition key, or give another id.`,
      };
      faults.forEach((fault, at) => {
        if (fault === 'missing' && onDelete === 'ignore') return;
        if (fault) found.set(links[at].record, messages[fault]);
      });
    }
    return found;
  }

  private async amongStored(parent: string, links: readonly Link<Child>[]): Promise<Fault[]> {
    if (!links.some((link) => link.isNew || link.oldTenant !== link.newTenant)) return [];
    const table = await this.tables.named(parent);
    const idIn = (tenant: string | undefined, id: string) => table?.layout.idIn(tenant, id) ?? id;
    // A child that had no tenant cannot tell which parent it had, so it needs one in its new tenant.
    const isLookedUp = (link: Link<Child>) =>
      link.isNew || (link.oldTenant === undefined && table?.layout.tenantType !== undefined);
    const ids = links.map((link) => {
      const { value, oldTenant, newTenant } = link;
      if (isLookedUp(link)) return idIn(newTenant, value);
      const old = idIn(oldTenant, value);
      return old === idIn(newTenant, value) ? undefined : old;
    });
    const wanted = ids.filter((id) => id !== undefined);
    const missing = wanted.length > 0 ? await missingIds(table, wanted) : new Set();
    return links.map((link, at) => {
      if (ids[at] === undefined || missing.has(ids[at]) !== isLookedUp(link)) return undefined;
      return link.isNew ? 'missing' : 'separated';
    });
  }
}

async function amongMoving(
  parents: MovingParents,
  links: readonly Link<Child>[],
): Promise<Fault[]> {
  const ids = links.map(({ oldTenant, newTenant, value }) =>
    parents.source.idIn(oldTenant ?? newTenant, value),
  );
  const rewritten = await parents.read([...new Set(ids)]);
  const newIds = new Map(rewritten.map(({ id, newId }) => [id, newId]));
  return links.map(({ isNew, newTenant, value }, at) => {
    const newId = newIds.get(ids[at]);
    if (newId === undefined) return isNew ? 'missing' : undefined;
    return newId === parents.target.idIn(newTenant, value) ? undefined : 'separated';
  });
}
