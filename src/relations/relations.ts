import type { Plan } from '../commit/plan';
import { SchemaError } from '../errors';
import type { Step } from '../events/append';
import type { Session } from '../repository/session';
import { inverseOf } from '../schema/build-relations';
import type { RelationModel } from '../schema/model';
import type { Class } from '../schema/types';
import type { Mutation } from '../write/mutation';
import { Reference } from './reference';

/** A property that `include` can fill. */
export interface Includable {
  readonly property: string;
  readonly reference: Reference;
  /** Whether it holds the children of the reference, and not its parent. */
  readonly many: boolean;
}

/** How one entity is tied to others. An entity that is tied to none has no such object. */
export class Relations {
  readonly includable = new Map<string, Includable>();
  /** The references with a rule in which it is the child. */
  readonly toParents: Reference[] = [];
  /** The references with a rule in which it is the parent. */
  readonly fromChildren: Reference[] = [];

  /** Refuses a write after which a rule could not be kept. */
  admit({ ttl }: Mutation): void {
    const [reference] = this.fromChildren;
    if (reference && typeof ttl === 'number') throw reference.expiringParent();
  }

  /** Guards a plan on each parent that some steps give a record. */
  expectParents(plan: Plan, id: string, steps: readonly Step[]): void {
    for (const reference of this.toParents) {
      for (const { before, after } of steps) {
        const parent = reference.newParent(before, after);
        const itself = reference.parent === reference.child && parent === id;
        if (parent !== undefined && !itself) reference.expectParent(plan, parent);
      }
    }
  }
}

/** Why no one plan can reach both ends of a reference, if none can. */
function slotFault({ child, parent, label, rule }: Reference): string | undefined {
  if (!child.table.context.link.driver.cluster) return undefined;
  const [a, b] = [child.table.declared, parent.table.declared];
  const partitioned = a.partitions > 1 || b.partitions > 1;
  if (!partitioned && (a.group ?? a.name) === (b.group ?? b.name)) return undefined;
  const fixes = [partitioned && 'do without `partitions`', a !== b && 'give both the same `group`'];
  return `${label} cannot keep the rule '${rule}', since a Cluster keeps it and its ${b.name} in different slots; ${fixes.filter(Boolean).join(' and ')}, or set onDelete: 'ignore'.`;
}

/** Ties the entities of a store together. Their models have been checked against each other. */
export function linkRelations(sessions: readonly Session[]): Map<Session, Relations> {
  const linked = new Map<Session, Relations>();
  const references = new Map<RelationModel, Reference>();
  const problems: string[] = [];
  const sessionOf = (target: Class) =>
    sessions.find(({ table }) => table.model!.target === target)!;
  const relationsOf = (session: Session) =>
    linked.get(session) ?? linked.set(session, new Relations()).get(session)!;
  const all = sessions.flatMap((session) =>
    (session.table.model!.relations ?? []).map((relation) => ({ session, relation })),
  );
  for (const { session, relation } of all.filter(({ relation }) => !relation.many)) {
    const reference = new Reference(session, sessionOf(relation.target), relation);
    references.set(relation, reference);
    if (reference.rule === 'ignore') continue;
    relationsOf(session).toParents.push(reference);
    relationsOf(reference.parent).fromChildren.push(reference);
    const fault = slotFault(reference);
    if (fault) problems.push(fault);
  }
  if (problems.length > 0) throw new SchemaError(problems);
  for (const { session, relation } of all) {
    const { property, many, target } = relation;
    const toOne = many
      ? inverseOf(session.table.model!, relation, sessionOf(target).table.model!)!
      : relation;
    const reference = references.get(toOne)!;
    relationsOf(session).includable.set(property, { property, reference, many });
  }
  return linked;
}
