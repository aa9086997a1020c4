import type { Row } from '../codec/types';
import type { Plan } from '../commit/plan';
import { SchemaError, UnindexedQueryError, ValidationError } from '../errors';
import { END, PAST_END, partOf } from '../indexes/member';
import type { Range } from '../indexes/ordered-index';
import type { Session } from '../repository/session';
import { indexOn } from '../schema/build-relations';
import type { RelationModel } from '../schema/model';
import type { DeleteRule } from '../schema/relation-decorators';
import type { FieldSchema } from '../schema/types';
import type { Layout } from '../table/layout';
import { confirmEpoch } from '../table/restricted-shard';

/** A field of a child entity that holds the id of a parent. */
export class Reference {
  readonly rule: DeleteRule;
  readonly field: FieldSchema;
  /** Where the field is in a row. Declared fields keep their places in every layout. */
  readonly at: number;
  /** The relation's name in messages. */
  readonly label: string;

  constructor(
    readonly child: Session,
    readonly parent: Session,
    { property, by, onDelete }: RelationModel,
  ) {
    const { name, fields } = child.table.declared;
    this.rule = onDelete;
    this.at = fields.findIndex((field) => field.property === by);
    this.field = fields[this.at];
    this.label = `${name}.${property}`;
  }

  /** The id of a row's parent, as text. */
  parentOf(row: Row | undefined): string | undefined {
    const value = row?.[this.at] as string | number | bigint | null | undefined;
    return value === undefined || value === null ? undefined : String(value);
  }

  /** The id of the parent that a change gives a record, unless it had that one before. */
  newParent(before: Row | undefined, after: Row | undefined): string | undefined {
    const id = this.parentOf(after);
    return id === this.parentOf(before) ? undefined : id;
  }

  /** The members of the child's index for one parent. */
  range(parentId: string): Range {
    const part = partOf(this.field.type, this.parent.table.layout.idValue(parentId), false);
    return { min: part + END, max: part + PAST_END };
  }

  /** The name of a complete index on the field. Another process may have changed the class's own. */
  async indexIn({ schema, rebuilding, shards }: Layout): Promise<string> {
    const ready = schema.indexes.filter(({ state }) => state === 'ready');
    const index = indexOn(ready, this.field);
    if (index && !rebuilding.includes(index.name)) return index.name;
    await confirmEpoch(shards[0]);
    throw new UnindexedQueryError(
      index
        ? `${this.label} needs the index ${index.name}, which is being rebuilt; try again when check({ repair: true }) has finished, or run it again if it was stopped.`
        : `${this.label} needs an index on ${this.field.property}, which is not built yet; run store.migrate().`,
    );
  }

  /** Guards a plan on a parent's being there. */
  expectParent(plan: Plan, id: string): void {
    const { key, field } = this.parent.table.layout.shardOf(id).keys.record(id);
    const read =
      field === undefined ? { name: 'EXISTS', key } : { name: 'HEXISTS', key, args: [field] };
    // A parent that is found after all has just come, or has moved with a migration: plan again.
    plan.expect({ read, min: 1, max: 1 }, async () => {
      if ((await this.parent.lifetime(id)) === undefined) throw this.missingParent(id);
    });
  }

  missingParent(id: string): ValidationError {
    const { property } = this.field;
    const entity = this.child.table.declared.name;
    const { layout } = this.parent.table;
    return new ValidationError(
      `${entity}.${property} is the id of no record of ${layout.schema.name}; insert that record first, or use another id.`,
      { entity, field: property, value: layout.idValue(id) },
    );
  }

  /** The refusal of a deadline on a parent. */
  expiringParent(): SchemaError {
    return new SchemaError(
      `A record of ${this.parent.table.declared.name} cannot expire, since ${this.label} has the rule '${this.rule}'; delete it instead, or set onDelete: 'ignore'.`,
    );
  }
}
