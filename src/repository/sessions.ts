import type { Context } from '../context';
import { SchemaError } from '../errors';
import type { EntityModel } from '../schema/model';
import type { Class } from '../schema/types';
import { Table } from '../table/table';
import { DirectSession } from './session';

/** The options of a store that concern its entities. */
export interface EntitiesOptions {
  /** The classes marked `@Entity` that the store keeps. */
  entities?: readonly Class[];
}

/** The entities of one store. */
export class Sessions {
  readonly all: readonly DirectSession[];

  constructor(
    context: Context,
    models: readonly EntityModel[],
    readonly options: EntitiesOptions,
  ) {
    this.all = models.map((model) => new DirectSession(new Table(context, model.schema, model)));
  }

  of(target: Class): DirectSession {
    const session = this.all.find(({ table }) => table.model?.target === target);
    if (session) return session;
    const name = typeof target === 'function' ? target.name : 'That';
    throw new SchemaError(`${name} is not an entity of this store; list it in \`entities\`.`);
  }
}
