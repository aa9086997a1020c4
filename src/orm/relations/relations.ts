/** The relations that a store's classes declare. */
import { SchemaError } from '../../common/errors';
import type { Table } from '../../records/table';
import { inverseOf, relationSchema } from '../../schema/build/relations';
import type { RelationModel } from '../../schema/model';
import { Reference } from './reference';

/** A property that `include` can fill. */
export interface Includable {
  readonly property: string;
  readonly reference: Reference;
  /** Whether it holds the children of the reference, and not its parent. */
  readonly many: boolean;
}

/** What each table can include, by property. The models have been checked against each other. */
export function linkRelations(tables: readonly Table[]): Map<Table, Map<string, Includable>> {
  const tableOf = ({ target }: RelationModel) =>
    tables.find(({ model }) => model!.target === target)!;
  const connection = (table: Table, relation: RelationModel): Includable => {
    const { property, many } = relation;
    const [child, parent] = many ? [tableOf(relation), table] : [table, tableOf(relation)];
    const toOne = many ? inverseOf(parent.model!, relation, child.model!)! : relation;
    const rule = relationSchema(child.declared, toOne, parent.declared);
    return { property, many, reference: new Reference(child, child.declared, rule, parent) };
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
