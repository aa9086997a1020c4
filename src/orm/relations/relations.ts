/** The relations that a store's classes declare. */
import { SchemaError } from '../../common/errors';
import type { Table } from '../../records/table';
import { sidesOf, type JoinSides } from '../../schema/build/joins';
import { inverseOf, relationSchema } from '../../schema/build/relations';
import type { RelationModel } from '../../schema/model';
import type { Class } from '../../schema/types';
import { Reference } from './reference';

/** A property that `include` can fill. */
export interface Includable {
  readonly property: string;
  readonly reference: Reference;
  /** Whether it holds the children of the reference, and not its parent. */
  readonly many: boolean;
  /** For a `@ManyToMany` those children are join records, and this leads from them to the far side. */
  readonly onward?: Reference;
}

/** What each table can include, by property. The models have been checked against each other. */
export function linkRelations(tables: readonly Table[]): Map<Table, Map<string, Includable>> {
  const tableOf = (target: Class) => tables.find(({ model }) => model!.target === target)!;
  const referenceOf = (child: Table, toOne: RelationModel) => {
    const parent = tableOf(toOne.target);
    const rule = relationSchema(child.declared, toOne, parent.declared);
    return new Reference(child, child.declared, rule, parent);
  };
  const connection = (table: Table, relation: RelationModel): Includable => {
    const { property, many, through, target } = relation;
    if (!many) return { property, many, reference: referenceOf(table, relation) };
    const child = tableOf(through ?? target);
    if (!through) {
      const toOne = inverseOf(table.model!, relation, child.model!)!;
      return { property, many, reference: referenceOf(child, toOne) };
    }
    const { near, far } = sidesOf(table.model!, relation, child.model!) as JoinSides;
    return { property, many, reference: referenceOf(child, near), onward: referenceOf(child, far) };
  };
  const linked = tables.map((table) =>
    (table.model!.relations ?? []).map((one) => connection(table, one)),
  );
  const problems = linked
    .flat()
    .flatMap(({ many, reference }) => (!many && reference.slotFault()) || []);
  if (problems.length > 0) throw new SchemaError(problems);
  const byProperty = (all: Includable[]) => new Map(all.map((one) => [one.property, one]));
  return new Map(tables.map((table, at) => [table, byProperty(linked[at])]));
}
