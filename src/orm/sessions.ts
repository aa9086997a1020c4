import { SchemaError, ValidationError } from '../common/errors';
import type { Context } from '../engine/context';
import { Table } from '../records/table';
import type { EntityModel } from '../schema/model';
import type { Class } from '../schema/types';
import { isValidator, VALIDATOR, type Validator } from '../schema/validator';
import { Lifecycle } from './hooks/lifecycle';
import { RelatedTables } from './relations/related-tables';
import { linkRelations } from './relations/relations';
import { DeleteRules } from './relations/rules';
import { DirectSession, type Peers } from './session';

/** The options of a store that concern its entities. */
export interface EntitiesOptions {
  /** The classes marked `@Entity` that the store keeps. */
  entities?: readonly Class[];
  /** Checks every entity before each write, as class-validator's `validate` does. */
  validate?: Validator;
  /** Shows ids in the messages of node:diagnostics_channel. */
  traceIds?: boolean;
}

/** The entities of one store. */
export class Sessions implements Peers {
  readonly all: readonly DirectSession[];
  readonly rules: DeleteRules;
  readonly traceIds: boolean;
  private readonly byTable = new Map<Table, DirectSession>();

  constructor(
    context: Context,
    models: readonly EntityModel[],
    readonly options: EntitiesOptions,
  ) {
    const { validate, traceIds = false } = options;
    if (validate !== undefined && !isValidator(validate)) {
      throw new ValidationError(`validate must be ${VALIDATOR}.`);
    }
    if (typeof traceIds !== 'boolean') throw new ValidationError('traceIds must be true or false.');
    this.traceIds = traceIds;
    const tables = models.map((model) => new Table(context, model.schema, model));
    const includables = linkRelations(tables);
    this.rules = new DeleteRules(new RelatedTables(context, tables));
    this.all = tables.map(
      (table) =>
        new DirectSession(
          table,
          this,
          Lifecycle.of(table.model!, validate),
          includables.get(table),
        ),
    );
    for (const session of this.all) this.byTable.set(session.table, session);
  }

  /** The session of a table, which may be one that only a stored rule leads to. */
  sessionOf(table: Table): DirectSession {
    if (!this.byTable.has(table)) this.byTable.set(table, new DirectSession(table, this));
    return this.byTable.get(table)!;
  }

  of(target: Class): DirectSession {
    const session = this.all.find(({ table }) => table.model?.target === target);
    if (session) return session;
    const name = typeof target === 'function' ? target.name : 'That';
    if (this.all.some(({ table }) => table.model?.target.name === name)) {
      throw new SchemaError(
        `This store was opened with another class named ${name}. If a hot reload has evaluated its module again, close the store and open one with the new class; otherwise import the class that \`entities\` lists.`,
      );
    }
    throw new SchemaError(`${name} is not an entity of this store; list it in \`entities\`.`);
  }
}
