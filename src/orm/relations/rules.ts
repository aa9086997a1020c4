/** Which delete rules hold between entities: those of this process's classes, and the stored ones. */
import { SchemaError } from '../../common/errors';
import type { Plan } from '../../engine/commit/plan';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Transition } from '../../records/write/events';
import type { EntitySchema, RelationSchema } from '../../schema/types';
import type { Mutation } from '../write/mutation';
import { Reference } from './reference';
import type { RelatedTables } from './related-tables';

const isRule = ({ onDelete }: RelationSchema) => onDelete !== 'ignore';

/** From the rule that removes the least to the one that removes the most. */
const BY_CAUTION = ['restrict', 'setNull', 'cascade'];

/** The rules in which an entity is the child. If its class and the stored schema differ, the safer holds. */
export function rulesOf(declared: EntitySchema, { schema }: Layout): RelationSchema[] {
  const all = [...(declared.relations?.filter(isRule) ?? []), ...(schema.relations ?? [])];
  all.sort((a, b) => BY_CAUTION.indexOf(a.onDelete) - BY_CAUTION.indexOf(b.onDelete));
  return all.filter((rule) => all.find(({ field }) => field === rule.field) === rule);
}

/** Whether an entity has a rule in which it is the child. */
export function isChild({ declared }: Table, { schema }: Layout): boolean {
  return schema.relations !== undefined || declared.relations?.some(isRule) === true;
}

/** The rules that one store keeps. */
export class DeleteRules {
  private readonly references = new WeakMap<Layout, Map<RelationSchema, Reference>>();

  constructor(readonly tables: RelatedTables) {}

  /**
   * Refuses a deadline on a parent, and gives the references whose parents a write must guard on.
   * Undefined if no rule concerns the write.
   */
  beforeWrite(
    table: Table,
    layout: Layout,
    { kind, ttl }: Mutation,
  ): Promise<Reference[] | undefined> | undefined {
    const isChildWrite = kind !== 'delete' && isChild(table, layout);
    if (!layout.schema.referencedBy || typeof ttl !== 'number') {
      return isChildWrite ? this.toParents(table, layout) : undefined;
    }
    return this.assertMayExpire(table).then(() =>
      isChildWrite ? this.toParents(table, layout) : undefined,
    );
  }

  /** The references in which a table is the child. */
  private async toParents(child: Table, layout: Layout): Promise<Reference[]> {
    const references: Reference[] = [];
    for (const rule of rulesOf(child.declared, layout)) {
      const parent = await this.tables.named(rule.parent);
      if (!parent) throw parentNotStored(child, rule);
      references.push(this.reference(child, layout, rule, parent));
    }
    return references;
  }

  /** The references in which a table is the parent, each under the layout that `layoutOf` gives. */
  async fromChildren(parent: Table, layoutOf: (table: Table) => Layout): Promise<Reference[]> {
    const { name, referencedBy = [] } = layoutOf(parent).schema;
    const references: Reference[] = [];
    for (const entity of referencedBy) {
      const child = await this.tables.named(entity);
      if (!child) continue;
      const rulesUnder = (layout: Layout) =>
        rulesOf(child.declared, layout).filter((rule) => rule.parent === name);
      // With no rule, no guard of the write would notice that the child has gained one.
      if (rulesUnder(child.layout).length === 0) await child.catchUp();
      const layout = layoutOf(child);
      for (const rule of rulesUnder(layout)) {
        references.push(this.reference(child, layout, rule, parent));
      }
    }
    return references;
  }

  /** Refuses a deadline on a parent, since Redis would remove it and keep no rule. */
  async assertMayExpire(parent: Table): Promise<void> {
    const references = () => this.fromChildren(parent, ({ layout }) => layout);
    for (const { child } of await references()) await child.catchUp(); // its rule may be dropped
    const [reference] = await references();
    if (reference) throw reference.expiringParent();
  }

  private reference(child: Table, layout: Layout, rule: RelationSchema, parent: Table): Reference {
    const known = this.references.get(layout) ?? new Map<RelationSchema, Reference>();
    this.references.set(layout, known);
    let reference = known.get(rule);
    if (!reference) {
      reference = new Reference(child, layout.schema, rule, parent);
      const fault = reference.slotFault();
      if (fault) throw new SchemaError(fault);
      known.set(rule, reference);
    }
    return reference;
  }
}

/** Guards a plan on each parent that some steps give a record. */
export function expectParents(
  plan: Plan,
  references: readonly Reference[],
  id: string,
  steps: readonly Transition[],
): void {
  for (const reference of references) {
    for (const { before, after } of steps) {
      const parent = reference.newParent(before, after);
      const itself = reference.parent === reference.child && parent === id;
      if (parent !== undefined && !itself) reference.expectParent(plan, parent);
    }
  }
}

function parentNotStored({ declared }: Table, { field, parent }: RelationSchema): SchemaError {
  return new SchemaError(
    `${declared.name}.${field} holds ids of ${parent}, which is not stored under this prefix; list ${parent} in \`entities\`, or drop the relation with store.migrate({ drop: true }).`,
  );
}
