import type { Context } from '../context';
import { SchemaError, ValidationError } from '../errors';
import { Lifecycle } from '../hooks/lifecycle';
import { linkRelations } from '../relations/relations';
import type { EntityModel } from '../schema/model';
import type { Class } from '../schema/types';
import { isValidator, VALIDATOR, type Validator } from '../schema/validator';
import { Table } from '../table/table';
import { DirectSession } from './session';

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
export class Sessions {
  readonly all: readonly DirectSession[];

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
    this.all = models.map((model) => {
      const table = new Table(context, model.schema, model);
      return new DirectSession(table, Lifecycle.of(model, validate), traceIds);
    });
    const relations = linkRelations(this.all);
    for (const session of this.all) session.relate(relations.get(session));
  }

  of(target: Class): DirectSession {
    const session = this.all.find(({ table }) => table.model?.target === target);
    if (session) return session;
    const name = typeof target === 'function' ? target.name : 'That';
    throw new SchemaError(`${name} is not an entity of this store; list it in \`entities\`.`);
  }
}
