import type { Context } from '../../engine/context';
import { Catalog } from '../../records/catalog/catalog';
import { Table } from '../../records/table';

/** Finds the other end of a relation by its name, also where this process has no class for it. */
export class RelatedTables {
  private readonly tables = new Map<string, Promise<Table | undefined>>();

  constructor(
    private readonly context: Context,
    private readonly known: readonly Table[],
  ) {
    for (const table of known) {
      this.tables.set(table.declared.name, Promise.resolve(table));
      table.related ??= (entity) => this.named(entity);
    }
  }

  /** Undefined if the entity is not stored. That is asked again each time, as it may be by then. */
  named(entity: string): Promise<Table | undefined> {
    let table = this.tables.get(entity);
    if (!table) {
      this.tables.set(entity, (table = this.open(entity)));
      const forget = () => void this.tables.delete(entity);
      table.then((found) => found ?? forget(), forget);
    }
    return table;
  }

  private async open(entity: string): Promise<Table | undefined> {
    const entry = await new Catalog(this.context).read(entity);
    if (!entry) return undefined;
    const table = new Table(this.context, entry.schema);
    table.restoreIndexes = this.known[0]?.restoreIndexes;
    table.related = (other) => this.named(other);
    await table.mirror();
    return table;
  }
}
